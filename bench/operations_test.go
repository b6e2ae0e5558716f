package main

import (
	"strings"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/bench/internal/wire"
)

func TestOperationsAreWellFormed(t *testing.T) {
	seen := map[string]bool{}
	for _, o := range operations() {
		if seen[o.name] {
			t.Errorf("two operations are called %s", o.name)
		}
		seen[o.name] = true
		in := operationArguments{RNG: tenon.NewRNG(1)}
		for _, x := range o.operands {
			in.Operands = append(in.Operands, tenon.Zeros(x.dtype, x.sizes...))
		}
		if o.sizedByData {
			continue // which would evaluate it
		}
		if err := o.apply(in).Err(); err != nil {
			t.Errorf("%s: %v", o.name, err)
		}
	}
}

func TestOperationSummaryListsCliffs(t *testing.T) {
	var out strings.Builder
	s := operationSweep{out: &out, torch: &contender{Process: &wire.Process{Version: "2"}}}
	s.summarize([]operationRow{
		{"ahead", []float64{4}, []float64{1}, []float64{2}},
		{"lazily", []float64{4}, []float64{2}, []float64{8}},
		{"uncompiled", []float64{4}, nil, []float64{16}},
	})
	lines := strings.Split(strings.TrimSpace(out.String()), "\n")
	if len(lines) != 3 || !strings.HasSuffix(lines[0], "0.50x lazy and 3.00x compiled. Under 0.8x in either: 2") ||
		!strings.HasPrefix(lines[1], "uncompiled") || !strings.HasPrefix(lines[2], "lazily") {
		t.Errorf("the summary is:\n%s", &out)
	}
}

func TestDrawsAreCheckedByTheirMoments(t *testing.T) {
	o := operation{function: draw(nil)}
	ints := func(values ...int64) wire.Array { return wire.Array{Sizes: []int{len(values)}, Ints: values} }
	if err := o.agree(ints(1, 2, 3), ints(3, 1, 2), tenon.I64); err != nil {
		t.Error(err)
	}
	if o.agree(ints(2, 2, 2), ints(3, 1, 2), tenon.I64) == nil {
		t.Error("a constant passed for a draw")
	}
}
