package rewrite

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

func TestPatternsBacktrack(t *testing.T) {
	a, b := ir.NewParam(dtype.F32, nil, 0), ir.NewParam(dtype.F32, nil, 1)
	add := func(x, y *ir.Node) *ir.Node { return ir.Apply(ir.Add, x, y) }
	x, y := Var(), Var()
	table := NewTable(
		Row{Op(ir.Sub, Commuted(ir.Add, x, y), y), With(x)},
		Row{Commuted(ir.Mul, Op(ir.Exp, x).UsedOnce(), Number(2)), With(x)},
	)
	once, twice := ir.Apply(ir.Exp, a), ir.Apply(ir.Exp, b)
	m := Matcher{Uses: map[*ir.Node]int{once: 1, twice: 2}}
	for name, c := range map[string]struct{ node, want *ir.Node }{
		"in order":                     {ir.Apply(ir.Sub, add(a, b), b), a},
		"a later goal undoes a choice": {ir.Apply(ir.Sub, add(a, b), a), b},
		"a variable is one node":       {ir.Apply(ir.Sub, add(a, a), b), nil},
		"used once":                    {ir.Apply(ir.Mul, ir.Like(a, 2), once), a},
		"used twice":                   {ir.ApplyConst(ir.Mul, twice, 2), nil},
		"another number":               {ir.ApplyConst(ir.Mul, once, 3), nil},
	} {
		if got := m.Rewrite(table, c.node); got != c.want {
			t.Errorf("%s: got %p, want %p", name, got, c.want)
		}
	}
}

func chain(length int) *ir.Graph {
	n := ir.NewParam(dtype.F32, []int{2}, 0)
	for range length {
		n = ir.Apply(ir.Exp, n)
	}
	return ir.NewGraph([]*ir.Node{n})
}

func TestRewritingStopsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	visited := 0
	_, err := Apply(ctx, chain(10*nodesPerPoll), func(*ir.Node) *ir.Node {
		visited++
		cancel()
		return nil
	})
	if !errors.Is(err, context.Canceled) || visited > nodesPerPoll {
		t.Errorf("got %v after %d nodes", err, visited)
	}
}

func TestTheVerifierNamesThePass(t *testing.T) {
	defer Verify.Store(Verify.Swap(true))
	_, err := Run(t.Context(), chain(2), Pass{Name: "stretch", Run: func(_ context.Context, g *ir.Graph) (*ir.Graph, error) {
		g.Nodes[1].Dims = []int{3}
		return g, nil
	}})
	if err == nil || !strings.Contains(err.Error(), "after pass stretch, %1 = exp") {
		t.Errorf("got %v", err)
	}
}
