package manual_test

import (
	"errors"
	"io"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/codegen/amd64"
	"github.com/tenon-ml/tenon/internal/compile/dump"
	"github.com/tenon-ml/tenon/internal/compile/engine"
	"github.com/tenon-ml/tenon/internal/compile/machine"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/cpu/native"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

const architecture = "docs/architecture.md"

// describedAVX2 compiles for AVX2 on any processor, and runs nothing.
type describedAVX2 struct{}

func (describedAVX2) Name() string                                            { return "described" }
func (describedAVX2) Machine() *machine.Description                           { return native.Describe(amd64.AVX2) }
func (describedAVX2) Prepare(*plan.Step, *native.Constants) (run.Step, error) { return nil, nil }

func compileLayer(t *testing.T) error {
	zeros := func(rows, columns int) tenon.Tensor {
		return tenon.FromSlice(make([]float32, rows*columns), rows, columns)
	}
	x, w, bias := zeros(12, 64), zeros(64, 32), tenon.FromSlice(make([]float32, 32))
	defer engine.Use(describedAVX2{})()

	layer := tenon.Compile(func(x tenon.Tensor) tenon.Tensor {
		y := x.MatMul(w).Add(bias)
		return y.MulScalar(0.5).Mul(y.MulScalar(0.70710678).Erf().AddScalar(1))
	})
	_, err := layer.Explain(t.Context(), x)
	return err
}

// A line of three dots in a block stands for any lines.
func TestTheArchitecturesDumpsAreReal(t *testing.T) {
	var dumped strings.Builder
	defer dump.To(&dumped, "all")()
	check(compileLayer(t))

	blocks := regexp.MustCompile("(?s)```text\n(== .*?)```").FindAllStringSubmatch(filesEndingIn(".md")[architecture], -1)
	if len(blocks) < 4 {
		t.Errorf("found %d dumps", len(blocks))
	}
	for _, block := range blocks {
		pattern := regexp.MustCompile(`(?m)^ *\\\.\\\.\\\.\n`).ReplaceAllString(regexp.QuoteMeta(block[1]), `(?:[^=].*\n)+`)
		if !regexp.MustCompile(pattern + `(?:== |$)`).MatchString(dumped.String()) {
			t.Fatalf("%s shows\n%s\nbut the compiler dumps\n%s", architecture, block[1], &dumped)
		}
	}
}

func TestAnUnknownStageIsRefused(t *testing.T) {
	defer dump.To(io.Discard, "plan,selection")()
	if err := compileLayer(t); !errors.Is(err, tenon.ErrBackend) || !strings.Contains(err.Error(), `"selection" is not all or one of graph,`) {
		t.Errorf("got %v", err)
	}
}

func TestTheArchitectureNamesEveryPackage(t *testing.T) {
	page := filesEndingIn(".md")[architecture]
	for name := range filesEndingIn(".go") {
		folder := path.Dir(name)
		if folder != "." && !strings.Contains(folder, "testdata") && !strings.Contains(page, "`"+folder+"`") {
			t.Errorf("%s does not name %s", architecture, folder)
			page += "`" + folder + "`"
		}
	}
}
