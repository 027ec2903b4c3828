# Each way to get clsched, installed outside the checkout and used from there.

load support/complete

setup() {
	[ -z "${SANITIZE-}${COVERAGE-}" ] || skip 'packages hold the plain build'
	root=$(realpath "$BATS_TEST_DIRNAME/..")
	cd "$BATS_TEST_TMPDIR" || return
}

# Unoptimised, since what is tested here is that the sources are all there.
install_from() {
	make -s -C "$1" -j "$(nproc)" BUILD=build CFLAGS=-O0 "${@:2}" install
}

works_in() {
	local prefix=$1 PATH=$1/bin:/usr/bin:/bin program page
	"$prefix/share/doc/clsched/examples/demo.sh" > shown
	diff shown <(PATH=$CLSCHED_BIN:$PATH "$EXAMPLES/demo.sh")
	[ -s "$prefix/share/doc/clsched/CHANGELOG.md" ]
	for program in $(basename -s .c "$root"/cmd/*); do
		[ "$(command -v "$program")" = "$prefix/bin/$program" ]
	done
	CLUSTER=$EXAMPLES/kube-dump.json PATH=$root/tests/support/mocks:$PATH kubectl-clsched why > shown
	grep -q 'etl-0 waits' shown
	for page in $(basename -a "$root"/man/*); do
		mman -T markdown -M "$prefix/share/man" "${page#*.}" "${page%.*}" 2> /dev/null > shown
		grep -q "${page%.*}" shown
	done
	[ "$(complete_in_bash "$prefix/share/bash-completion/completions/clpack" 'clpack --like kub')" = kube ]
	[ "$(complete_in_zsh "$prefix"/share/zsh/*/_clpack 'clpack --like kub')" = kube ]
	[ "$(complete_in_fish "$prefix/share/fish/vendor_completions.d/clpack.fish" 'clpack --like kub')" = kube ]
}

@test "from the source archive, under DESTDIR, and uninstalled again" {
	make -s -C "$root" BUILD="$PWD" dist
	tar -xzf clsched-*.tar.gz
	install_from clsched-*/ DESTDIR="$PWD/a stage" PREFIX=/opt/clsched
	works_in "$PWD/a stage/opt/clsched"
	make -s -C clsched-*/ DESTDIR="$PWD/a stage" PREFIX=/opt/clsched uninstall
	[ -z "$(find 'a stage' ! -type d)" ]
}

@test "from the Debian package" {
	command -v dpkg-deb || skip 'this is not Debian'
	make -s -C "$root" BUILD="$(realpath --relative-to "$root" "$BUILD")" deb
	package=("$BUILD/clsched_$(clpack --version | cut -d ' ' -f 3)"_*.deb)
	[ "$(dpkg-deb --field "${package[0]}" Package)" = clsched ]
	dpkg-deb --extract "${package[0]}" unpacked
	works_in "$PWD/unpacked/usr"
}

@test "from a clone" {
	[ -e "$root/.git" ] || skip 'this is not a git checkout'
	git clone -q "file://$root" clone
	install_from clone PREFIX="$PWD/prefix"
	rm -rf clone
	works_in "$PWD/prefix"
}
