# The repacker against GLPK's glpsol.

against_glpk() {
	python3 "$BATS_TEST_DIRNAME/support/optimum.py" "$@"
}

@test "clpack --fewest finds and proves the optimum of a small input" {
	against_glpk fewest 40
}

@test "clpack --fewest finds a perfect packing of three jobs to a node" {
	against_glpk triplets 3
}

@test "clscale finds and proves the cheapest mix of offers within their caps" {
	against_glpk offers 40
}

@test "the optimum lies between the bound and the result of clscale --down" {
	against_glpk retiring 20
}

@test "the bound on a large input is that of the linear relaxation" {
	against_glpk relaxation 20
}
