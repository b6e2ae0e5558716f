package kernel

import (
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/codegen/vecmath"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// axisSet has a bit for each axis of a loop.
type axisSet uint64

func only(axis int) axisSet { return 1 << axis }

// facts are what is known of one expression before any code is written.
type facts struct {
	varies  axisSet
	after   int // the passes that must end before it has a value
	users   int
	savedIn int // the pass that stores it for later ones, plus 1
	savedAt int // its place in the row's scratch memory
}

func (k *Loop) movement(a *plan.Access) (axes axisSet) {
	for axis := k.First; axis < len(k.Dims); axis++ {
		if a.Moves(axis) {
			axes |= only(axis)
		}
	}
	return axes
}

func (k *Loop) firstReduced() int { return len(k.Dims) - k.Reduced }

func (k *Loop) reducedAxes() axisSet { return only(len(k.Dims)) - only(k.firstReduced()) }

func (k *Loop) analyse() {
	k.facts = make([]facts, len(k.Exprs))
	for i, e := range k.Exprs {
		f := &k.facts[i]
		for _, arg := range e.Args {
			k.facts[arg].users++
			f.varies = f.varies | k.facts[arg].varies
			f.after = max(f.after, k.facts[arg].after)
		}
		switch e.Op {
		case ir.Param, ir.Iota:
			f.varies = k.movement(&k.Accesses[e.Access])
		case ir.Reduce:
			f.varies, f.after = f.varies&^k.reducedAxes(), f.after+1
			k.passes = max(k.passes, f.after)
		}
	}
	for _, s := range k.Stores {
		k.facts[s.Expr].users++
	}
	if k.Reduced > 0 && k.fields == 0 {
		k.chooseSaved()
	}
}

// reductionsOf returns the reductions that one pass over the reduced axes computes.
func (k *Loop) reductionsOf(pass int) (reductions []int) {
	for i, e := range k.Exprs {
		if e.Op == ir.Reduce && k.facts[i].after == pass+1 {
			reductions = append(reductions, i)
		}
	}
	return reductions
}

// rootsOf returns what a pass computes at each index. The last pass is the one that stores.
//
//go:noinline
func (k *Loop) rootsOf(pass int) (roots []int) {
	for _, reduction := range k.reductionsOf(pass) {
		roots = append(roots, k.Exprs[reduction].Args[0])
	}
	if pass == k.passes {
		for _, s := range k.Stores {
			roots = append(roots, s.Expr)
		}
	}
	return roots
}

// visitPass calls visit once for each expression that a pass computes at each index, until it returns false.
func (k *Loop) visitPass(pass int, visit func(expr int) (descend bool)) {
	seen := make([]bool, len(k.Exprs))
	var walk func(expr int)
	walk = func(expr int) {
		if seen[expr] || k.facts[expr].varies&k.reducedAxes() == 0 {
			return
		}
		seen[expr] = true
		if visit(expr) && !k.savedBefore(expr, pass) {
			for _, arg := range k.Exprs[expr].Args {
				walk(arg)
			}
		}
	}
	for _, root := range k.rootsOf(pass) {
		walk(root)
	}
}

func (k *Loop) savedBefore(expr, pass int) bool {
	return k.facts[expr].savedIn > 0 && k.facts[expr].savedIn <= pass
}

const (
	mostRowBytes   = 256 << 10
	cheapestToSave = 3
)

// chooseSaved picks the values that are cheaper to keep from an earlier pass than to compute again.
func (k *Loop) chooseSaved() {
	last, vectorAxis := len(k.Dims)-1, k.VectorAxis()
	row := ir.Product(k.Dims[k.firstReduced():]) * k.Step(vectorAxis)
	if !k.Across {
		row = ir.Product(k.Dims[k.firstReduced():last]) * (k.Dims[last] + k.lanes)
	}
	rowBytes := (row*k.laneBytes + 63) &^ 63
	computedIn := make([]int, len(k.Exprs))
	for pass := range k.passes + 1 {
		k.visitPass(pass, func(expr int) bool {
			f, innermost := &k.facts[expr], only(last)|only(vectorAxis)
			if computedIn[expr] == 0 {
				computedIn[expr] = pass + 1
			} else if f.savedIn == 0 && f.varies&innermost == innermost && k.Exprs[expr].DType.Is(dtype.Real) &&
				k.costAgain(expr, pass, cheapestToSave) >= cheapestToSave && k.RowBytes+rowBytes <= mostRowBytes {
				f.savedIn, f.savedAt = computedIn[expr], k.RowBytes
				k.RowBytes += rowBytes
			}
			return true
		})
	}
}

// costAgain returns what computing an expression in a pass costs, counting only up to limit.
func (k *Loop) costAgain(expr, pass, limit int) int {
	e := &k.Exprs[expr]
	switch {
	case k.facts[expr].varies&k.reducedAxes() == 0 || limit <= 0:
		return 0
	case k.savedBefore(expr, pass):
		return 1
	case e.Op == ir.Param && k.Accesses[e.Access].Moves(k.VectorAxis()) &&
		k.Accesses[e.Access].Strides[k.VectorAxis()] != 1:
		return limit
	}
	cost := vecmath.Cost(e.Op)
	for _, arg := range e.Args {
		cost += k.costAgain(arg, pass, limit-cost)
	}
	return cost
}

// busiestPass returns the pass with the most arithmetic to hide memory traffic behind.
func (k *Loop) busiestPass() (busiest int) {
	most := 0
	for pass := range k.passes {
		cost := 0
		k.visitPass(pass, func(expr int) bool {
			cost += vecmath.Cost(k.Exprs[expr].Op)
			return true
		})
		if cost >= most {
			most, busiest = cost, pass
		}
	}
	return busiest
}
