package selection_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/quant"
	"github.com/tenon-ml/tenon/internal/codegen/amd64"
	"github.com/tenon-ml/tenon/internal/codegen/arm64"
	"github.com/tenon-ml/tenon/internal/codegen/vm"
	"github.com/tenon-ml/tenon/internal/compile/machine"
	"github.com/tenon-ml/tenon/internal/compile/passes"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/compile/rewrite"
	"github.com/tenon-ml/tenon/internal/compile/selection"
	"github.com/tenon-ml/tenon/internal/cpu/native"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// planFor takes a graph through selection and planning. Params from firstConstant on are constants.
func planFor(t *testing.T, m *machine.Description, output *ir.Node) *plan.Plan {
	t.Helper()
	params := selection.Params{FirstConstant: firstConstant, Known: []bool{true}}
	all := append(passes.BeforeSelection(0), selection.Pass(m, params), passes.AfterSelection)
	g, err := rewrite.Run(t.Context(), ir.NewGraph([]*ir.Node{output}), all...)
	if err != nil {
		t.Fatal(err)
	}
	p, err := plan.New(t.Context(), g, m)
	if err != nil {
		t.Fatal(err)
	}
	constant := make([]bool, len(p.Buffers))
	for i, b := range p.Buffers {
		constant[i] = b.Node.Op == ir.Derived || b.Role == plan.Input && b.Index >= firstConstant
	}
	selection.Steps(p, m, constant)
	return p
}

const firstConstant = 4

func input(index int, dims ...int) *ir.Node { return ir.NewParam(dtype.F32, dims, index) }

func weights(dims ...int) *ir.Node { return input(firstConstant, dims...) }

func linear(rows, depth, columns int) *ir.Node {
	return ir.NewDot(input(0, rows, depth), weights(columns, depth), 0)
}

// product multiplies two inputs that are both in row-major order.
func product(rows, depth, columns int) *ir.Node {
	return ir.NewDot(input(0, rows, depth), ir.SwapLast(input(1, depth, columns)), 0)
}

func quantizedLinear(rows, depth, columns int) *ir.Node {
	layout := quant.Q4_0.Layout()
	blocks := ir.NewParam(dtype.U8, []int{columns, layout.Count(depth) * layout.Bytes}, firstConstant)
	return ir.NewDot(input(0, rows, depth), ir.NewDequantize(blocks, quant.Q4_0, depth), 0)
}

func convolution(side, groups, channels, taps, stride int) *ir.Node {
	axis := ir.ConvAxis{Stride: stride, Before: taps / 2, After: taps / 2, Dilation: 1, InputDilation: 1}
	x, w := input(0, 1, side, side, groups, channels), weights(groups, taps, taps, channels, channels)
	return ir.NewConv(x, w, []ir.ConvAxis{axis, axis})
}

// ofBytes is a convolution of U8 by I8, with the shapes of one of floats.
func ofBytes(n *ir.Node) *ir.Node {
	x, w := ir.NewParam(dtype.U8, n.Arg(0).Dims, 0), ir.NewParam(dtype.I8, n.Arg(1).Dims, firstConstant)
	return ir.NewConv(ir.NewCast(x, dtype.I32), ir.NewCast(w, dtype.I32), n.ConvAxes())
}

// attention has four heads that share their keys and values.
func attention(t dtype.DType, queries int) *ir.Node {
	const heads, keys, features = 4, 512, 64
	shared := func(index int) *ir.Node {
		return ir.NewBroadcast(ir.NewParam(t, []int{keys, features}, index), []int{heads, keys, features}, []int{1, 2})
	}
	return ir.NewAttention(ir.AttentionArgs[*ir.Node]{
		Q: ir.NewParam(t, []int{heads, queries, features}, 0), K: shared(1), V: shared(2),
		Scale: ir.NewParam(t, nil, 3),
	}, ir.SelectingMasks)
}

func TestTypicalShapesGetTheirKernels(t *testing.T) {
	avx2, avx512 := native.Describe(amd64.AVX2), native.Describe(amd64.AVX512)
	neon := native.Describe(arm64.NEON(arm64.Extensions{}))
	vnni := native.Describe(amd64.AVX512)
	vnni.DotProducts = vm.U8I8Quads
	sdot := native.Describe(arm64.NEON(arm64.Extensions{DotProd: true}))
	bytes := ir.NewDot(
		ir.NewCast(ir.NewParam(dtype.U8, []int{128, 256}, 0), dtype.I32),
		ir.NewCast(ir.NewParam(dtype.I8, []int{256, 256}, firstConstant), dtype.I32), 0)
	for _, c := range []struct {
		machine *machine.Description
		node    *ir.Node
		want    string
	}{
		{avx2, linear(128, 384, 1536), "gemm 6x16 f32, B packed once, A in place"},
		{avx512, linear(128, 384, 1536), "gemm 6x64 f32, B packed once, A in place"},
		{neon, linear(128, 384, 1536), "gemm 6x16 f32, B packed once, A in place"},
		{avx2, linear(1, 384, 1536), "gemm 1x64 f32, B packed once, A in place"},
		{avx2, linear(128, 16, 512), "gemm 6x16 f32, B packed once, A in place, tiles across"},
		{avx2, product(8, 128, 256), "gemm 6x16 f32, B in place, A in place"},
		{avx2, product(256, 256, 256), "gemm 6x16 f32, B packed per task, A in place"},
		{avx2, product(512, 2048, 512), "gemm 6x16 f32, B packed per call, A in place"},
		{avx2, bytes, "byte gemm 32x16 u8 by i8, or i16 if the weights are large, B packed once"},
		{neon, bytes, "gemm 6x16 i16 by i16, B packed once, A packed per task"},
		{vnni, bytes, "gemm 6x64 u8 by i8, B packed once, A packed per task"},
		{sdot, bytes, "gemm 6x16 i8 by i8, B packed once, A packed per task"},
		{avx2, ofBytes(convolution(56, 1, 64, 3, 1)), "winograd F(4x4, 3x3) i16, B packed once"},
		{avx2, ofBytes(convolution(28, 1, 128, 3, 1)), "winograd F(2x4, 3x3) i16, B packed once"},
		{avx2, ofBytes(convolution(7, 1, 512, 3, 1)), "winograd F(2x2, 3x3) i16, B packed once"},
		{avx2, ofBytes(convolution(56, 96, 1, 3, 1)), "direct conv 8x8 i32"},
		{vnni, ofBytes(convolution(56, 1, 67, 3, 1)), "implicit gemm 6x64 u8 by i8, B packed once, A packed per task"},
		{sdot, ofBytes(convolution(56, 1, 64, 3, 1)), "implicit gemm 6x16 i8 by i8, B packed once, A packed per task"},
		{avx2, quantizedLinear(1, 1024, 1024), "quantised gemm 1x8 q4_0, B packed once, A rounded to i8"},
		{avx512, quantizedLinear(64, 1024, 1024), "quantised gemm 8x32 q4_0, B packed once, A rounded to i8"},
		{avx2, convolution(56, 1, 64, 3, 2), "implicit gemm 6x16 f32, B packed once, A in place"},
		{avx2, convolution(56, 1, 64, 3, 1), "winograd F(4x4, 3x3) f32, B packed once"},
		{avx2, convolution(56, 96, 1, 3, 1), "depthwise conv 8x16 f32"},
		{avx2, attention(dtype.F32, 128), "tiled attention, 16 queries a panel"},
		{avx2, attention(dtype.F32, 1), "single-query attention, 4 heads share their keys"},
	} {
		p := planFor(t, c.machine, c.node)
		step := &p.Steps[len(p.Steps)-1]
		if got := step.Kernel(); got != c.want {
			t.Errorf("on %s, got %q, want %q, in\n%v", c.machine.Name, got, c.want, p)
		}
		if code, err := native.Listing(step, c.machine); err != nil || !strings.HasSuffix(code, "ret\n") {
			t.Errorf("on %s, %q has the error %v and the listing\n%s", c.machine.Name, c.want, err, code)
		}
	}
}

func TestStepsWithNoKernelRunOnPortable(t *testing.T) {
	avx2 := native.Describe(amd64.AVX2)
	for _, c := range []struct {
		machine *machine.Description
		node    *ir.Node
		want    bool
	}{
		{avx2, attention(dtype.F32, 8), false},
		{avx2, attention(dtype.F64, 8), true},
		{avx2, linear(8, 8, 8), false},
		{machine.Portable, linear(8, 8, 8), true},
	} {
		p := planFor(t, c.machine, c.node)
		if got := p.Steps[len(p.Steps)-1].OnPortable(); got != c.want {
			t.Errorf("on %s, OnPortable is %v in\n%v", c.machine.Name, got, p)
		}
	}
}

func TestAStepIsSelectedAgainWithoutChangingThePlan(t *testing.T) {
	m := native.Describe(amd64.AVX2)
	p := planFor(t, m, product(256, 256, 256))
	before, step := p.String(), p.Steps[0]
	step.Algorithm = selection.Algorithm(&step, m, slices.Repeat([]bool{true}, len(p.Buffers)))
	if !strings.Contains(step.Kernel(), "B packed once") || p.String() != before {
		t.Errorf("the step got %q, and the plan is now\n%v", step.Kernel(), p)
	}
}

// A 6x16 tile is 12 vectors on AVX2, and its loop over the depth is unrolled four times, and then once for the rest.
func TestAListingHasTheMicrokernelAndTheEpilogue(t *testing.T) {
	m := native.Describe(amd64.AVX2)
	p := planFor(t, m, ir.Apply(ir.Sqrt, linear(6, 64, 16)))
	code, err := native.Listing(&p.Steps[0], m)
	if err != nil || strings.Count(code, "vfmadd231ps ymm") != 12*(4+1) || !strings.Contains(code, "vsqrtps ymm") {
		t.Errorf("error %v, and the listing\n%s", err, code)
	}
}

func TestADirectConvolutionHasTheSameCodeAtAnotherWidth(t *testing.T) {
	m := native.Describe(amd64.AVX2)
	var listings []string
	for _, side := range []int{56, 88} {
		p := planFor(t, m, convolution(side, 96, 1, 5, 1))
		code, err := native.Listing(&p.Steps[len(p.Steps)-1], m)
		if err != nil || !strings.Contains(code, "vfmadd") {
			t.Fatalf("error %v, and the listing\n%s", err, code)
		}
		listings = append(listings, code)
	}
	if listings[0] != listings[1] {
		t.Error("the code depends on the width")
	}
}
