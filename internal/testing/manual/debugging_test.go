package manual_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon"
)

// expectShown looks for some output on the page, whose lines are those of another file.
func expectShown(t *testing.T, output string) {
	t.Helper()
	line := regexp.MustCompile(`\w+\.go:\d+`)
	page := line.ReplaceAllString(filesEndingIn(".md")["docs/debugging.md"], "line")
	if output = line.ReplaceAllString(output, "line"); !strings.Contains(page, "```text\n"+output+"```") {
		t.Errorf("the page lacks\n%s", output)
	}
}

func TestPrintingAndAssertions(t *testing.T) {
	var output strings.Builder
	tenon.SetDebugOutput(&output)
	defer tenon.SetDebugOutput(nil)
	x := tenon.FromSlice([]float32{1, 2, 3})

	total := tenon.Compile(func(x tenon.Tensor) tenon.Tensor {
		sum, _ := tenon.Scan(func(sum, x tenon.Tensor) (tenon.Tensor, struct{}) {
			sum.Print("sum")
			return sum.Add(x), struct{}{}
		}, x.Const(0), x, 0)
		return sum
	})
	must(total.Call(t.Context(), x))
	expectShown(t, output.String())

	showGradient := tenon.CustomGradient(
		func(x tenon.Tensor) tenon.Tensor { return x },
		func(_, _, g tenon.Tensor) tenon.Tensor { return g.Print("gradient") },
	)
	output.Reset()
	_, grad := tenon.Grad(func(x tenon.Tensor) tenon.Tensor { return showGradient(x).MulScalar(2).Sum() }, x)
	check(tenon.Eval(t.Context(), grad))
	expect(t, strings.HasSuffix(output.String(), "gradient: {3,f32} [2. 2. 2.]\n"), "true")

	surprise := tenon.Compile(func(p tenon.Tensor) tenon.Tensor {
		p.Assert(p.GreaterScalar(0), "a probability must be positive")
		return p.Log().Neg()
	})
	_, err := surprise.Call(t.Context(), x.Neg())
	expectShown(t, err.Error()+"\n")
}

func TestTheFirstInfinity(t *testing.T) {
	ctx := t.Context()
	defer tenon.CheckFinite(false)

	tenon.CheckFinite(true)
	_, grad := tenon.Grad(func(x tenon.Tensor) tenon.Tensor {
		return x.Mul(x).Sum().Sqrt()
	}, tenon.Zeros(tenon.F32, 3))
	err := tenon.Eval(ctx, grad)
	expectShown(t, err.Error()+"\n")
}
