package main

import (
	"regexp"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon"
)

// tools/reference/onnx_samples.py writes it. Its table has one row, so the only valid index is 0.
const lookupModel = "testdata/lookup.onnx"

func TestExplainMakesUpInputs(t *testing.T) {
	for sizes, args := range map[string][]string{"1,128,2,f32": {}, "3,5,2,f32": {inputArg(t, "ids", tenon.Zeros(tenon.I64, 3, 5))}} {
		status, stdout, stderr := execute(t, "", append([]string{"explain", lookupModel}, args...)...)
		if status != 0 || !strings.Contains(stderr, "taking {"+sizes+`} for "x"`) || !regexp.MustCompile(`\d%.*Softmax.* weigh`).MatchString(stdout) {
			t.Errorf("status %d, %s\n%s", status, stderr, stdout)
		}
	}
	status, _, stderr := execute(t, "", "explain", lookupModel, inputArg(t, "ids", tenon.Ones(tenon.I64, 1, 1)))
	if status != exitFailure || !strings.Contains(stderr, "index 1") {
		t.Errorf("with a wrong index: status %d, %s", status, stderr)
	}
}

func TestExplain(t *testing.T) {
	x, bias := affineArgs(t)
	for want, args := range map[string][]string{
		`(?s)^\d+ kernels on \w+.* µs.*\[2 3\]`:                                                 {x, bias},
		`@main\(%0: tensor<1x2xf32>, %1: tensor<3xf32>\) -> \(tensor<1x3xf32>, tensor<1xi64>\)`: {"--stablehlo"},
		`(?s)@main\(%0: tensor<2x2xf32>, .*stablehlo.constant dense<"0x.*dot_general`:           {"--stablehlo", x},
	} {
		if got := succeed(t, "", append([]string{"explain", affineModel}, args...)...); !regexp.MustCompile(want).MatchString(got) {
			t.Errorf("nothing matches %s in\n%s", want, got)
		}
	}
	status, stdout, stderr := execute(t, "", "explain", affineModel, "--stablehlo", strings.Replace(x, "=x=", "=bias=", 1))
	if status != exitFailure || stdout != "" || !strings.Contains(stderr, `input "bias"`) {
		t.Errorf("with a wrong input: status %d, %q, %q", status, stdout, stderr)
	}
}

func TestAMissingDeviceIsAFailure(t *testing.T) {
	for _, args := range [][]string{{"run", affineModel}, {"bench", affineModel}, {"embed", "m", "a"}, {"generate", "m", "a"}} {
		status, _, stderr := execute(t, "", append(args, "--device", "missing/plugin.so")...)
		if status != exitFailure || !strings.Contains(stderr, "missing/plugin.so: there is no such file") {
			t.Errorf("%v: status %d, %s", args, status, stderr)
		}
	}
}
