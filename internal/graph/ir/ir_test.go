package ir

import (
	"errors"
	"math"
	"slices"
	"testing"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/fault"
)

func param(dims ...int) *Node { return NewParam(dtype.F32, dims, 0) }

func TestEveryOpIsDescribed(t *testing.T) {
	seen := map[string]bool{"": true}
	for op := Data; op < OpCount; op++ {
		if seen[op.String()] || op.Class() == 0 || op.Class() == Elementwise && op.Accepts() == 0 {
			t.Errorf("op %d (%q) lacks a name of its own, a class or its types", op, op)
		}
		seen[op.String()] = true
	}
}

func TestShapeRules(t *testing.T) {
	x := param(2, 3, 4)
	for _, c := range []struct {
		node *Node
		want []int
	}{
		{Permute(x, []int{2, 0, 1}), []int{4, 2, 3}},
		{SliceAt(x, 1, 2, 2, -1), []int{2, 2, 4}},
		{NewConcat(1, x, param(2, 0, 4), x), []int{2, 6, 4}},
		{NewReduce(Add, x, 2, 0), []int{3}},
		{NewDot(x, param(2, 5, 6, 4), 1), []int{2, 3, 5, 6}},
	} {
		if !slices.Equal(c.node.Dims, c.want) {
			t.Errorf("%v has sizes %v, want %v", c.node.Op, c.node.Dims, c.want)
		}
	}
}

func TestShapeRulesRefuse(t *testing.T) {
	x := param(2, 3)
	for name, build := range map[string]func(){
		"other sizes":     func() { Apply(Add, x, param(3, 2)) },
		"another count":   func() { NewReshape(x, []int{5}) },
		"an axis twice":   func() { NewBroadcast(param(2, 2), []int{2, 2}, []int{0, 0}) },
		"a long slice":    func() { SliceAt(x, 0, 0, 3, 1) },
		"uneven parts":    func() { NewConcat(0, x, param(2, 4)) },
		"a missing axis":  func() { NewReduce(Add, x, 2) },
		"an uneven dot":   func() { NewDot(x, param(2, 4), 0) },
		"overflow":        func() { param(1<<30, 1<<30, 1<<30) },
		"hidden overflow": func() { param(0, 1<<30, 1<<30, 1<<30) },
	} {
		t.Run(name, func(t *testing.T) {
			defer func() {
				if err, _ := recover().(error); !errors.Is(err, fault.ErrShape) {
					t.Errorf("got %v, want ErrShape", err)
				}
			}()
			build()
		})
	}
}

func TestKeysTellDefinitionsApart(t *testing.T) {
	x := param(2, 3)
	distinct := []*Node{
		x, param(3, 2), param(2, 3, 0), NewParam(dtype.F32, x.Dims, 1), NewParam(dtype.I32, x.Dims, 0),
		Like(x, 0), Like(x, math.Copysign(0, -1)), Like(x, math.NaN()),
		NewReduce(Add, x, 0), NewReduce(Max, x, 0),
	}
	seen := map[string]int{}
	for i, n := range distinct {
		key := string(n.AppendKey(nil))
		if earlier, ok := seen[key]; ok {
			t.Errorf("nodes %d and %d have one key", earlier, i)
		}
		seen[key] = i
	}
	if _, ok := seen[string(Like(x, math.NaN()).AppendKey(nil))]; !ok {
		t.Error("NaN has a new key each time")
	}
}

func TestDecompositionsKeepTheShape(t *testing.T) {
	x, scalar := param(2, 3, 4), param()
	composites := []*Node{
		Apply(Gelu, x), Apply(GeluTanh, x), AlongAxis(Softmax, x, 1), AlongAxis(LogSoftmax, x, 1),
		AlongAxis(LayerNorm, x, 1, scalar), AlongAxis(RMSNorm, x, 1, scalar),
		NewAttention(AttentionArgs[*Node]{Q: x, K: param(2, 5, 4), V: param(2, 5, 6), Scale: scalar}, SelectingMasks),
	}
	for _, n := range composites {
		if simpler := Decompose(n); simpler.Op == n.Op || simpler.DType != n.DType || !slices.Equal(simpler.Dims, n.Dims) {
			t.Errorf("%v %v%v becomes %v %v%v", n.Op, n.DType, n.Dims, simpler.Op, simpler.DType, simpler.Dims)
		}
	}
}
