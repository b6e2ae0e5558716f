package tenon_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/compile/engine"
)

// traced is a compiled function that counts its traces.
type traced[In any] struct {
	*tenon.Func[In, tenon.Tensor]
	traces atomic.Int64
}

func countingTraces[In any](t *testing.T, f func(In) tenon.Tensor) *traced[In] {
	if !engine.ServesManySizes() {
		t.Skip("this back end traces each size")
	}
	c := new(traced[In])
	c.Func = tenon.Compile(func(in In) tenon.Tensor {
		c.traces.Add(1)
		return f(in)
	})
	return c
}

func (c *traced[In]) expect(t *testing.T, in In, want ...float32) {
	t.Helper()
	got, err := c.Call(t.Context(), in)
	if err != nil {
		t.Error(err)
		return
	}
	expectValues(t, got, want...)
}

func (c *traced[In]) expectTraces(t *testing.T, want int64) {
	t.Helper()
	if got := c.traces.Load(); got != want {
		t.Errorf("traced %d times, want %d", got, want)
	}
}

func (c *traced[In]) guardsAt(t *testing.T, in In) []tenon.Guard {
	t.Helper()
	explanation, err := c.Explain(t.Context(), in)
	mustSucceed(t, err)
	return explanation.Guards
}

// triangle is 0 + 1 + ... + (n-1).
func triangle(n int) float32 { return float32(n * (n - 1) / 2) }

func TestASizeIsATensorWithoutBeingFixed(t *testing.T) {
	f := countingTraces(t, func(x tenon.Tensor) tenon.Tensor {
		size := x.SymbolicSize(seq)
		formula := size.Mul(size).Sub(size.Div(tenon.FixedSize(3))).Add(tenon.FixedSize(7))
		return x.Sum().Add(formula.Tensor().Cast(tenon.F32))
	})
	for n := 2; n < 200; n++ {
		f.expect(t, counting(seq.Of(n)), triangle(n)+float32(n*n-n/3+7))
	}
	f.expectTraces(t, 2)
}

func TestLongSizesHaveNarrowerRanges(t *testing.T) {
	f := countingTraces(t, func(x tenon.Tensor) tenon.Tensor { return x.Max() })
	f.expect(t, counting(seq.Of(7)), 6)
	for n, want := range map[int]string{
		2: "2 <= seq <= 2", 1024: "513 <= seq <= 1024", 1025: "1025 <= seq <= 1280", 4096: "3585 <= seq <= 4096",
	} {
		f.expect(t, counting(seq.Of(n)), float32(n-1))
		if got := f.guardsAt(t, counting(seq.Of(n)))[0].Condition; got != want {
			t.Errorf("%d is served with %s, want %s", n, got, want)
		}
	}
}

func TestSizesZeroAndOneHaveTheirOwnTraces(t *testing.T) {
	f := countingTraces(t, func(x tenon.Tensor) tenon.Tensor { return x.AddScalar(1).Sum() })
	for _, n := range []int{5, 6, 0, 1, 7, 1, 0, 2} {
		f.expect(t, counting(seq.Of(n)), triangle(n+1))
	}
	f.expectTraces(t, 4)
}

func TestReadingASizeFixesIt(t *testing.T) {
	reads := map[string]func(tenon.Tensor) int{
		"Size":  func(x tenon.Tensor) int { return x.Size(seq) },
		"Shape": func(x tenon.Tensor) int { return x.Shape().Sizes()[0] },
		"Int":   func(x tenon.Tensor) int { return x.SymbolicSize(seq).Int() },
		"Count": func(x tenon.Tensor) int { return x.SymbolicShape().Count() },
		"Bytes": func(x tenon.Tensor) int { return x.SymbolicShape().Bytes() / 4 },
	}
	for name, read := range reads {
		t.Run(name, func(t *testing.T) {
			f := countingTraces(t, func(x tenon.Tensor) tenon.Tensor { return x.Sum().AddScalar(float64(read(x))) })
			for _, n := range []int{5, 6, 7, 6, 5, 7, 8} {
				f.expect(t, counting(seq.Of(n)), triangle(n+1))
			}
			f.expectTraces(t, 4)
		})
	}
}

func TestABranchOnASizeLeavesAGuardWithItsLine(t *testing.T) {
	var line string
	f := countingTraces(t, func(x tenon.Tensor) tenon.Tensor {
		var isShort bool
		isShort, line = x.SymbolicSize(seq).Less(tenon.FixedSize(12)), thisLine()
		if isShort {
			return x.Sum().Neg()
		}
		return x.Sum()
	})
	for _, n := range []int{9, 10, 11, 12, 13, 3, 40, 11, 12} {
		want := triangle(n)
		if n < 12 {
			want = -want
		}
		f.expect(t, counting(seq.Of(n)), want)
	}
	f.expectTraces(t, 3)
	line = strings.TrimSuffix(line, ": ")
	for n, want := range map[int][]tenon.Guard{
		10: {{Condition: "9 <= seq <= 11"}, {Condition: "seq < 12", Line: line}},
		20: {{Condition: "17 <= seq <= 32"}, {Condition: "12 <= seq", Line: line}},
	} {
		if got := f.guardsAt(t, counting(seq.Of(n))); !slices.Equal(got, want) {
			t.Errorf("at %d the guards are %v, want %v", n, got, want)
		}
	}
}

func TestABranchThatFixesNothingIsFoundAfterOnesThatDid(t *testing.T) {
	f := countingTraces(t, func(x tenon.Tensor) tenon.Tensor {
		if x.SymbolicSize(seq).Less(tenon.FixedSize(10)) {
			return x.Slice(seq, 0, x.Size(seq)).Sum()
		}
		return x.Sum()
	})
	for n := 2; n < 200; n++ {
		f.expect(t, counting(seq.Of(n)), triangle(n))
	}
	if traces := f.traces.Load(); traces > 20 {
		t.Errorf("traced %d times", traces)
	}
}

func TestFixingOneAxisLeavesAnotherToVary(t *testing.T) {
	f := countingTraces(t, func(x tenon.Tensor) tenon.Tensor { return x.Sum().AddScalar(float64(x.Size(batch))) })
	for n := 4; n < 40; n++ {
		rows := 2 + n%2
		f.expect(t, counting(batch.Of(rows), seq.Of(n)), triangle(rows*n)+float32(rows))
	}
	f.expectTraces(t, 3)
}

func TestAxesThatWereEqualMayComeToDiffer(t *testing.T) {
	f := countingTraces(t, func(in [2]tenon.Tensor) tenon.Tensor { return in[0].Sum().Sub(in[1].Sum()) })
	for _, sizes := range [][2]int{{3, 3}, {4, 4}, {5, 5}, {5, 7}, {8, 6}, {6, 6}} {
		in := [2]tenon.Tensor{counting(seq.Of(sizes[0])), counting(seq.Of(sizes[1]))}
		f.expect(t, in, triangle(sizes[0])-triangle(sizes[1]))
	}
	f.expectTraces(t, 3)
}

func TestErrorsGiveTheRealSizes(t *testing.T) {
	add := countingTraces(t, func(in [2]tenon.Tensor) tenon.Tensor { return in[0].Add(in[1]) })
	for _, sizes := range [][2]int{{3, 3}, {5, 5}, {6, 6}} {
		_, err := add.Call(t.Context(), [2]tenon.Tensor{counting(seq.Of(sizes[0])), counting(seq.Of(sizes[1]))})
		mustSucceed(t, err)
	}
	_, err := add.Call(t.Context(), [2]tenon.Tensor{counting(seq.Of(6)), counting(seq.Of(7))})
	expectError(t, err, tenon.ErrShape, "seq=6", "seq=7")

	// The index is past the real size, and within the bound of 8.
	take := countingTraces(t, func(in [2]tenon.Tensor) tenon.Tensor { return in[0].Take(seq, in[1]) })
	for _, n := range []int{8, 7} {
		take.expect(t, [2]tenon.Tensor{counting(seq.Of(n)), tenon.Scalar(6)}, 6)
	}
	_, err = take.Call(t.Context(), [2]tenon.Tensor{counting(seq.Of(5)), tenon.Scalar(6)})
	expectError(t, err, tenon.ErrIndex, "6", "5")
}

func TestASizeThatRepeatsGetsItsOwnPlan(t *testing.T) {
	f := countingTraces(t, func(x tenon.Tensor) tenon.Tensor { return x.Sum() })
	f.expect(t, counting(seq.Of(3)), triangle(3))
	x := counting(seq.Of(21))
	if f.guardsAt(t, x) == nil {
		t.Error("a second size has no guards")
	}
	for range 20 {
		f.expect(t, x, triangle(21))
	}
	if guards := f.guardsAt(t, x); guards != nil {
		t.Errorf("after 20 calls at one size, it has the guards %v", guards)
	}
	f.expect(t, counting(seq.Of(22)), triangle(22))
	f.expectTraces(t, 3)
}

func TestManySizesFromManyGoroutines(t *testing.T) {
	f := countingTraces(t, func(x tenon.Tensor) tenon.Tensor { return x.CumSum(seq).Max() })
	var group sync.WaitGroup
	for caller := range 8 {
		group.Go(func() {
			for call := range 50 {
				n := 2 + (call*37+caller*11)%300
				f.expect(t, counting(seq.Of(n)), triangle(n))
			}
		})
	}
	group.Wait()
}

func TestSizesOutsideATraceAreNumbers(t *testing.T) {
	x := counting(batch.Of(2), seq.Of(7))
	size := x.SymbolicSize(seq)
	half := size.Sub(tenon.FixedSize(10)).Div(tenon.FixedSize(2))
	if got := fmt.Sprint(size, half, size.Varies(), tenon.Size{}); got != "7 -2 false 0" {
		t.Errorf("got %s", got)
	}
	expectValues(t, x.SliceSized(seq, size.Div(tenon.FixedSize(2)), size, 3), 3, 6, 10, 13)
	flat := tenon.NewShape(tenon.F32).Insert(0, d.Sized(size))
	expectError(t, x.ReshapeTo(flat).Err(), tenon.ErrShape, "ReshapeTo")
}

func TestASizeKeptAfterItsTraceIsItsNumberThen(t *testing.T) {
	var kept tenon.Size
	f := countingTraces(t, func(x tenon.Tensor) tenon.Tensor {
		kept = x.SymbolicSize(seq)
		return x.Sum()
	})
	f.expect(t, counting(seq.Of(3)), triangle(3))
	f.expect(t, counting(seq.Of(5)), triangle(5))
	expectValues(t, kept.Tensor().Cast(tenon.F32), 5)
	if kept.Int() != 5 || kept.Varies() {
		t.Errorf("it reads as %v", kept)
	}
	f.expect(t, counting(seq.Of(6)), triangle(6))
	f.expectTraces(t, 2)
}
