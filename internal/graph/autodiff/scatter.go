package autodiff

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// targets is where a Scatter's updates land.
type targets struct {
	walks, indexed []int
	indices        []*ir.Node
}

// read returns the element of x that each update lands on.
func (t targets) read(x *ir.Node) *ir.Node { return ir.NewGather(x, t.walks, t.indexed, t.indices...) }

func (t targets) write(combine *ir.Func, x, updates *ir.Node) *ir.Node {
	return ir.NewScatter(combine, x, updates, t.walks, t.indexed, t.indices...)
}

// distinct reports whether no two updates can meet, because they form one window.
func (t targets) distinct() bool {
	for axis, size := range t.indices[0].Dims {
		if size > 1 && t.walks[axis] < 0 {
			return false
		}
	}
	return !slices.ContainsFunc(t.indices, func(index *ir.Node) bool {
		if args := index.Args(); index.Op == ir.Broadcast && len(args) > 0 {
			index = args[0]
		}
		return index.Count() > 1
	})
}

func pullScatter(s *step, cotangents []*ir.Node) []*ir.Node {
	g, t := cotangents[0], targets{indices: s.args[2:]}
	t.walks, t.indexed = s.ScatterAxes()
	var ofOld, ofUpdates *ir.Node
	switch op, _ := s.Bodies[0].Known(); {
	case s.args[1].Count() == 0:
		ofOld = g
	case op == ir.Add:
		ofOld, ofUpdates = g, t.read(g)
	case s.Bodies[0].Overwrites():
		ofOld, ofUpdates = t.pullOverwrite(g, s.args[1])
	case (op == ir.Max || op == ir.Min) && s.Bodies[0].Outputs[0].Attrs == nil:
		ofOld, ofUpdates = t.pullExtreme(g, s.args[0], s.args[1], s.Node)
	default:
		inTurn := func(args []*ir.Node) []*ir.Node {
			return one(ir.Combiner{Func: s.Bodies[0]}.ScatterInTurn(args[0], args[1], t.walks, t.indexed, t.indices...))
		}
		return pullThrough(inTurn, s.args, s.active, cotangents)
	}
	return append([]*ir.Node{ofOld, ofUpdates}, make([]*ir.Node, len(t.indices))...)
}

// pullOverwrite gives each element's gradient to the last update that lands on it.
func (t targets) pullOverwrite(g, updates *ir.Node) (ofOld, ofUpdates *ir.Node) {
	cleared := func(x *ir.Node) *ir.Node { return t.write(ir.Overwriting(g.DType), x, ir.Like(updates, 0)) }
	if t.distinct() {
		return cleared(g), t.read(g)
	}
	ir.FixAll(updates)
	numbers := ir.Numbering(updates.Dims)
	if (g.DType == dtype.F32 || g.DType == dtype.F64) && updates.Count() <= mostExactNumbers {
		// The places that are about to be cleared can hold the numbers, so nothing else of g's size is made.
		numbers = ir.NewCast(numbers, g.DType)
		last := t.write(ir.Overwriting(g.DType), g, numbers)
		return cleared(last), where(equal(t.read(last), numbers), t.read(g))
	}
	last := t.write(ir.Overwriting(dtype.I64), ir.IndexLike(g, 0), numbers)
	return cleared(g), where(equal(t.read(last), numbers), t.read(g))
}

// mostExactNumbers is how far F32 can count.
const mostExactNumbers = 1 << 24

// pullExtreme shares each element's gradient among the old value and the updates that equal it.
func (t targets) pullExtreme(g, old, updates, result *ir.Node) (ofOld, ofUpdates *ir.Node) {
	oldWins, updateWins := attains(old, result), attains(updates, t.read(result))
	wide := g.DType.Accumulator()
	winners := t.write(ir.CombineBy(ir.Add, wide), ir.NewCast(oldWins, wide), ir.NewCast(updateWins, wide))
	share := ir.NewCast(div(ir.Widen(g), winners), g.DType)
	return where(oldWins, share), where(updateWins, t.read(share))
}
