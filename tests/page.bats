# clreport's HTML page, in a real browser.

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	set -o pipefail
}

browse() {
	local flags=(--headless --disable-gpu --disable-quic --no-first-run --disable-sync
		--disable-background-networking --disable-component-update --user-data-dir="$PWD/profile")
	[ "$(id -u)" -ne 0 ] || flags+=(--no-sandbox)
	timeout 60 chromium "${flags[@]}" "$@" 2> /dev/null
}

@test "the page has figures, charts and tables, runs and loads nothing, and fits a sheet's width" {
	command -v chromium > /dev/null || skip "chromium is not installed"
	clgen --nodes 8 --count 2000 |
		cledit --nodes ALL --set price=3 --jobs @name --set 'tenant=<img src=x onerror=alert(1)>' |
		clreplay | clreport --format html > page.html
	cat > frame.html <<-'END'
		<iframe src="page.html" width="720" onload="
			const page = this.contentDocument, count = name => page.querySelectorAll(name).length;
			document.title = ['found', count('dt') > 3, count('svg') > 2, count('table') > 3,
				count('script, img, link, [src], [href]'),
				page.documentElement.scrollWidth <= page.documentElement.clientWidth,
				page.body.innerText.includes('<img src=x'), page.body.innerText.includes('Cost a month')]">
		</iframe>
	END
	browse --allow-file-access-from-files --dump-dom "file://$PWD/frame.html" > dom
	grep '<title>found,true,true,true,0,true,true,true<' dom
}

@test "the page does not grow with the number of jobs" {
	clgen --nodes 100 --count 20000 | clreplay | clreport --format html > page.html
	[ "$(wc -c < page.html)" -lt 200000 ]
}
