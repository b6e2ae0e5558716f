package onnx_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/onnx"
	"github.com/tenon-ml/tenon/tenontest"
)

// scalar and list are constants of I64.
func scalar(name string, v int) []byte {
	return message(5, integer(2, i64), text(8, name), integer(7, v))
}

func list(name string, values ...int) []byte {
	fields := slices.Concat(integer(1, len(values)), integer(2, i64), text(8, name))
	for _, v := range values {
		fields = append(fields, integer(7, v)...)
	}
	return message(5, fields)
}

// ramp gives name the floats 0, 1, 2 and so on, in the given sizes.
func ramp(name string, sizes ...int) []byte {
	count := tenon.NewShape(tenon.F32, sizes...).Count()
	return slices.Concat(
		scalar(name+"0", 0), scalar(name+"1", 1), scalar(name+"n", count), list(name+"sizes", sizes...),
		node("Range "+name+"0 "+name+"n "+name+"1 > "+name+"i"),
		node("Cast "+name+"i > "+name+"f", intAttribute("to", f32)),
		node("Reshape "+name+"f "+name+"sizes > "+name),
	)
}

// loopBody takes the trip, the condition and one carried value, which is called old.
func loopBody(graph ...[]byte) []byte {
	return graphAttribute("body", port(11, "i", i64), port(11, "on", 9), input("old"),
		output("on"), slices.Concat(graph...))
}

// mapBody is for SequenceMap.
func mapBody(graph ...[]byte) []byte {
	return graphAttribute("body", input("item"), slices.Concat(graph...))
}

// hugeModels each take many seconds, or never end.
func hugeModels() map[string][]byte {
	product := slices.Concat(ramp("m", 4096, 4096), node("MatMul m m > p0"))
	for i := range 9 {
		product = append(product, node(fmt.Sprintf("MatMul m p%d > p%d", i, i+1))...)
	}
	join := node("ConcatFromSequence mapped > y", intAttribute("axis", 0), intAttribute("new_axis", 1))
	innerMap := mapBody(node("SequenceMap s > inner", mapBody(node("Neg item > z"), output("z"))),
		node("SequenceAt inner x0 > z"), output("z"))
	innerLoop := loopBody(node("Loop n - old > new", loopBody(node("Neg old > new"), output("new"))), output("new"))
	return map[string][]byte{
		"suppression": slices.Concat(ramp("boxes", 1, 1e6, 4), ramp("scores", 1, 1, 1e6), list("most", 1e6),
			weight("overlap", 1), node("NonMaxSuppression boxes scores most overlap > y")),
		"a costly size": slices.Concat(product, node("ArgMin p9 > a"), node("ReduceMax a > b"),
			node("ConstantOfShape b > y")),
		"a costly mask": slices.Concat(product, node("NonZero p9 > y")),
		"costly unique": slices.Concat(product, node("Unique p9 > y")),
		"long unique":   slices.Concat(ramp("x", 3e7), node("Sin x > s"), node("Unique s > y")),
		"regions": slices.Concat(ramp("x", 1, 1, 8, 8), ramp("corners", 1e6, 4), list("count", 1e6),
			node("ConstantOfShape count > images"), node("RoiAlign x corners images > y")),
		"long sequence": slices.Concat(ramp("x", 1<<20), node("SplitToSequence x > mapped"), join),
		"nested maps": slices.Concat(ramp("x", 1000), node("SplitToSequence x > s"), join, node("SequenceMap s > mapped",
			mapBody(node("SequenceMap s > middle", innerMap), node("SequenceAt middle x0 > z"), output("z")))),
		"loops in a scan": slices.Concat(ramp("x", 2), scalar("n", 60000),
			node("Scan x > y", intAttribute("num_scan_inputs", 1),
				mapBody(node("Loop n - item > z", innerLoop), output("z")))),
		"collecting loop": slices.Concat(ramp("x", 10000), node("Loop - - x > last y",
			loopBody(node("Neg old > new"), output("new"), output("old")))),
		"growing sequence": slices.Concat(ramp("x", 10000), node("SequenceEmpty > s"), node("SequenceLength last > y"),
			node("Loop - - s > last", loopBody(node("Cast i > f", intAttribute("to", f32)), node("Add x f > item"),
				node("SequenceInsert old item > new"), output("new")))),
	}
}

func TestWorkInGoStopsWithTheContext(t *testing.T) {
	for name, graph := range hugeModels() {
		t.Run(name, func(t *testing.T) {
			model := parse(graph, output("y"))
			ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
			defer cancel()
			if _, err := model.Run(ctx, nil); !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestWorkInGoKeepsToTheMemoryLimit(t *testing.T) {
	tenon.SetMemoryLimit(32 << 20)
	defer tenon.SetMemoryLimit(0)
	models := hugeModels()
	models["resize"] = slices.Concat(ramp("x", 2), list("size", 1<<23), node("Resize x - - size > y"))
	models["many classes"] = slices.Concat(ramp("boxes", 1, 1, 4), ramp("scores", 1, 2e6, 1), list("most", 1),
		node("NonMaxSuppression boxes scores most > y"))
	for _, name := range []string{
		"many classes", "long unique", "long sequence", "nested maps", "loops in a scan", "collecting loop",
		"growing sequence", "resize",
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := parse(models[name], output("y")).Run(t.Context(), nil); !errors.Is(err, tenon.ErrMemory) {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestRunsWithOtherContextsShareATrace(t *testing.T) {
	model, in := parse(input("x", 2), node("Exp x > y"), output("y")), tensors{"x": vector(0, 0)}
	first, cancel := context.WithCancel(t.Context())
	must(model.Run(first, in))
	cancel()
	before := tenon.ReadStats().Compilations
	got := must(model.Run(t.Context(), in))
	if after := tenon.ReadStats().Compilations; after != before {
		t.Errorf("the second run compiled %d times", after-before)
	}
	tenontest.Equal(t, got["y"], vector(1, 1))
}

func TestLongSequencesAreJoinedInOrder(t *testing.T) {
	const count = 2500
	model := must(onnx.Parse(modelOf(input("x", count), scalar("n", count), output("joined"), output("collected"),
		node("SplitToSequence x > s"), node("ConcatFromSequence s > joined", intAttribute("axis", 0)),
		node("Loop n - x > last collected",
			loopBody(output("old"), node("Cast i > f", intAttribute("to", f32)), output("f"))),
	), onnx.Options{}))
	x := tenon.Arange(tenon.F32, 0, count, 1)
	for _, got := range must(model.Run(t.Context(), tensors{"x": x})) {
		tenontest.Equal(t, got, x)
	}
}

func TestRegionsOfAFailedImageAreAnError(t *testing.T) {
	model := parse(ramp("x", 1, 1, 8, 8), ramp("corners", 1, 4), list("images", 5),
		node("RoiAlign x corners images > y"), output("y"))
	if _, err := model.Run(t.Context(), nil); !errors.Is(err, tenon.ErrIndex) {
		t.Errorf("got %v", err)
	}
}
