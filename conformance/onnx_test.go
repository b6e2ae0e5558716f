package conformance

import (
	"errors"
	"flag"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/testing/onnxtest"
	"github.com/tenon-ml/tenon/tenontest"
)

var (
	onnxStride  = flag.Int("onnx-stride", 41, "one in so many cases is also exported to ONNX, and run from the file")
	onnxRuntime = flag.Bool("onnx-runtime", false, "run only the exported cases, and those in ONNX Runtime")
)

// refusals has words of each error by which the exporter may turn a case down. docs/export.md lists the same.
var refusals = []string{
	"of complex numbers", "a Combine cannot work on c", "no type f8e4m3b11fnuz", "cannot read the bits of f8", "as f8",
}

// differences matches the cases that a file cannot hold a runtime to. docs/export.md lists their kinds.
var differences = regexp.MustCompile(strings.Join([]string{
	`^PowScalar\(\{15,f\d+\}, -0.5\)`,                 // Where may lose the sign of a zero
	`^BitCastAndBack\(.*"b?f16"`,                      // a cast may change the bits of a NaN
	`^CastAndBack\(\{\d+,[fiu](32|64)\}, "(b?f16|f8)`, // a cast to a narrow float may round twice
	`^Conv\(\{1,\d+,3,5,f32\}.*"Padding":\[2\]`,       // padding may not meet an infinite weight
	`^CumProd\(\{4,f64\}`,                             // the order of a product decides whether it overflows
}, "|"))

// replayExported compares with the stored values, though less closely than replayCase: a file has no say
// in how a runtime rounds, or in the sign of a zero.
func replayExported(t *testing.T, fs functions, cases []testCase) {
	run, folder := onnxtest.Runtime(onnxtest.Importer), t.TempDir()
	if *onnxRuntime {
		run = onnxtest.ONNXRuntime(t)
	}
	passed, refused, leftOut := 0, 0, 0
	stride := *onnxStride
	if testing.Short() {
		stride *= shortStride
	}
	for i := 0; i < len(cases); i += stride {
		c := &cases[i]
		if c.Error != "" || len(c.Inputs) == 0 || slices.Contains(sizedByData, c.Op) {
			continue
		}
		if differences.MatchString(c.String()) {
			leftOut++
			continue
		}
		arrays := make([]array, len(c.Inputs))
		for j, input := range c.Inputs {
			arrays[j] = must(input.array())
		}
		turn := i / stride
		stored, views := variant{layout: turn % len(layouts), mixed: true}.arrange(arrays)
		f := func(stored []tenon.Tensor) []tenon.Tensor { return c.callOn(fs, stored, views) }
		passes := len(stored)
		if turn%3 == 0 {
			passes = 1
		}
		got, err := run.Call(t.Context(), folder, func(args []tenon.Tensor) []tenon.Tensor {
			return f(slices.Concat(args, stored[passes:]))
		}, stored[:passes], turn%2 == 0)
		isListed := func(words string) bool { return strings.Contains(err.Error(), words) }
		label := labelled{t, fmt.Sprintf("case %d, %v", i, c)}
		switch {
		case errors.Is(err, errors.ErrUnsupported) && slices.ContainsFunc(refusals, isListed):
			refused++
		case err != nil:
			label.Errorf("%v", err)
		case c.nearlyMatches(label, got, f(stored)):
			passed++
		}
	}
	t.Logf("%d exported cases passed, and %d were refused; %d were left out", passed, refused, leftOut)
}

// nearlyMatches takes Tenon's own results where only a checksum is stored, once they have been held to that.
func (c *testCase) nearlyMatches(t testing.TB, got, own []tenon.Tensor) bool {
	ok := true
	for i := range c.Want {
		want := &c.Want[i]
		if want.Digest != nil && !want.matches(t, own[i], nil) {
			return false
		}
		within := closeness{ULPs: exportedULPs, Scale: 1}
		if c.Close != nil {
			within = closeness{max(4*c.Close.ULPs, exportedULPs), max(c.Close.Scale, 1)}
		}
		if strings.Contains(c.Op, "FFT") && want.DType.Part() == dtype.F64 {
			within.ULPs = fourierULPs
		}
		var tolerance tenontest.Tolerance
		if want.DType.Part().Is(dtype.Float) {
			tolerance = within.tolerance(want.DType.Part())
		}
		ok = tenontest.Within(t, got[i], want.tensor(), tolerance) && ok
	}
	return ok
}

const (
	exportedULPs = 64
	fourierULPs  = 1 << 17 // ONNX Runtime's long transforms keep about 11 digits
)
