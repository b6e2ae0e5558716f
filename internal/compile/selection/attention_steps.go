package selection

import (
	"math"
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/codegen/vecmath"
	"github.com/tenon-ml/tenon/internal/compile/machine"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/compile/tiling"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

const (
	// Vectors run along the features of a single query, and with fewer than these would be mostly empty.
	fewestSingleQueryFeatures = 8
	// mostSharedHeads keeps the scores of a task's heads in the nearest cache.
	mostSharedHeads = 16
	// fewestPanelsPerTask is how many panels of queries share each pass over the keys, even in a small step.
	fewestPanelsPerTask = 2
	// softmaxCycles is the time to turn one key's scores into weights, for a panel or for a head.
	softmaxCycles = 16
)

// attentionAlgorithm returns nil for types and sizes that only portable takes.
func attentionAlgorithm(call *plan.Call, m *machine.Description) plan.Algorithm {
	a := call.Attention()
	// A cache may have 8-bit floats, which the kernels widen a row at a time.
	isCache := func(o *plan.Operand) bool {
		return (o == a.K || o == a.V) && o.DType == dtype.F8E4M3FN && o.LastStride() == 1
	}
	for i := range call.Args {
		if o := &call.Args[i]; !vecmath.Holds(o.DType) && !isCache(o) {
			return nil
		}
	}
	if call.Def.DType != dtype.F32 || max(a.Features, a.Values) > machine.WidestHead ||
		a.KeyFrom != nil && a.Keys > math.MaxInt32 {
		return nil
	}
	suitsSingleQuery := a.Features >= fewestSingleQueryFeatures && a.K.LastStride() == 1 && a.V.LastStride() == 1
	if a.Queries == 1 && suitsSingleQuery {
		return chooseSingleQuery(a)
	}
	tiled := chooseTiledAttention(a, m)
	if suitsSingleQuery && a.Pages != nil && sharesRanges(&a) {
		tiled.Lone = chooseSingleQuery(a)
	}
	return tiled
}

// sharesRanges reports whether the queries have ranges of keys, and the same in every batch entry.
func sharesRanges(a *plan.Attention) bool {
	if a.KeyFrom == nil {
		return false
	}
	for axis := range a.Batches {
		if a.KeyFrom.Strides[axis] != 0 || a.KeyTo.Strides[axis] != 0 {
			return false
		}
	}
	return true
}

func chooseTiledAttention(a plan.Attention, m *machine.Description) *plan.TiledAttention {
	t := &plan.TiledAttention{Attention: a, Panel: m.PanelColumns(dtype.F32)}
	perPanel := tiledAttentionCycles(&a)
	t.Cycles = tiling.Estimate(ir.Product(a.Batches), tiling.CeilDiv(a.Queries, t.Panel), perPanel)
	panels := min(max(m.CyclesPerTask(t.Cycles)/perPanel, fewestPanelsPerTask), plan.MostPanelsPerTask)
	tasks := ir.Product(a.Batches) * tiling.CeilDiv(a.Queries, panels*t.Panel)
	if m.Threads > fewThreads && tasks < machine.TasksPerThread*m.Threads {
		panels = 1
	}
	t.Tasks = tiling.Evenly(a.Queries, panels*t.Panel, t.Panel)
	return t
}

// tiledAttentionCycles is for one panel of queries: two products and the softmax.
func tiledAttentionCycles(a *plan.Attention) int {
	return tiling.Estimate(a.Keys, a.Features+a.Values+softmaxCycles)
}

func chooseSingleQuery(a plan.Attention) *plan.SingleQueryAttention {
	s := &plan.SingleQueryAttention{Attention: a, Heads: 1}
	// The innermost batch axis is heads, as in grouped-query attention, if all along it see the same keys and values.
	axis := len(a.Batches) - 1
	for axis > 0 && a.Batches[axis] == 1 {
		axis--
	}
	moves := func(o *plan.Operand) bool { return o != nil && o.Strides[axis] != 0 }
	shared := []*plan.Operand{a.K, a.V, a.QueryStart, a.KeyLength, a.KeyFrom, a.KeyTo, a.Pages}
	if axis >= 0 && a.Batches[axis] <= mostSharedHeads && !slices.ContainsFunc(shared, moves) {
		s.Heads = a.Batches[axis]
		s.HeadAxis = axis
	}
	s.CyclesPerKey = singleQueryCycles(s)
	return s
}

// singleQueryCycles is for one key, and is mostly the wait for memory.
func singleQueryCycles(s *plan.SingleQueryAttention) int {
	return dtype.F32.Size()*(s.Features+s.Values)/machine.BytesPerCycle + softmaxCycles*s.Heads
}

func chooseAttentionGradient(a plan.Attention, m *machine.Description) *plan.AttentionGradient {
	panel := m.PanelColumns(dtype.F32)
	cycles := tiling.Estimate(ir.Product(a.Batches), tiling.CeilDiv(a.Queries, panel), a.Keys,
		attentionGradientCycles(&a))
	return &plan.AttentionGradient{Attention: a, Panel: panel, Cycles: cycles}
}

// attentionGradientCycles is for one key and a panel of queries: five products, the softmax and its gradient.
func attentionGradientCycles(a *plan.Attention) int {
	return 3*a.Features + 2*a.Values + 2*softmaxCycles
}
