package plan

import (
	"cmp"
	"slices"

	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// hasPadding reports whether a graph is told the real lengths of some axes.
func hasPadding(g *ir.Graph) bool {
	return slices.ContainsFunc(g.Nodes, func(n *ir.Node) bool {
		return n.MaskedLength() != 0 || n.RealLengths() != nil || n.Op == ir.Dot && n.DepthLength() != 0
	})
}

// findNeeded tells each step how much of its axes a run needs. See demand.
func (p *Plan) findNeeded() {
	d := &demand{extents{p, map[extentRule]Extent{}}, make([][]sweep, len(p.Buffers))}
	regions := make([][]region, len(p.Steps))
	for i := range slices.Backward(p.Steps) {
		regions[i] = d.visit(&p.Steps[i])
	}
	// Only now, since the readers point into the steps' axes.
	for i := range p.Steps {
		d.cut(&p.Steps[i], regions[i])
	}
}

// visit notes what a step reads, and returns the iterations that it must run.
func (d *demand) visit(s *Step) []region {
	l := s.elementLoop()
	if l == nil {
		return d.visitCall(s.Call, s.Node)
	}
	regions := slices.DeleteFunc(d.regionsOfAll(s.stores(), l.Dims), func(r region) bool {
		return r.axis() >= len(l.Dims)-l.Reduced
	})
	for i, masks := range d.masksOver(l) {
		switch e := &l.Exprs[i]; e.Op {
		case ir.Param:
			d.read(&l.Accesses[e.Access], l.Dims, lists.Concat(d.unmasked(l, masks), regions))
		case ir.Dot:
			d.visitProduct(s, lists.Concat(d.unmasked(l, masks), regions))
		}
	}
	for i := range l.Accesses {
		if l.Accesses[i].Buffer == NoBuffer {
			d.read(&l.Accesses[i], l.Dims, nil)
		}
	}
	return regions
}

// masksOver returns, for each expression, the accesses to masks that hide it on every way to a store.
func (d *demand) masksOver(l *Loop) [][]int {
	masks, reached := make([][]int, len(l.Exprs)), make([]bool, len(l.Exprs))
	reach := func(expr int, over []int) {
		if reached[expr] {
			over = slices.DeleteFunc(lists.Clone(over), func(a int) bool { return !slices.Contains(masks[expr], a) })
		}
		masks[expr], reached[expr] = over, true
	}
	for _, store := range l.Stores {
		reach(store.Expr, nil)
	}
	for i, e := range slices.Backward(l.Exprs) {
		over := masks[i]
		if e.Op == ir.Reduce {
			over = slices.DeleteFunc(lists.Clone(over), func(a int) bool {
				return slices.ContainsFunc(l.Accesses[a].Strides[len(l.Dims)-l.Reduced:], isNonZero)
			})
		}
		for j, arg := range e.Args {
			if cond := &l.Exprs[e.Args[0]]; e.Op == ir.Select && j == 1 && d.isMask(l, cond) {
				reach(arg, append(lists.Clone(over), cond.Access))
			} else {
				reach(arg, over)
			}
		}
	}
	return masks
}

func isNonZero(n int) bool { return n != 0 }

func (d *demand) isMask(l *Loop, e *Expr) bool {
	if e.Op != ir.Param {
		return false
	}
	a := &l.Accesses[e.Access]
	return d.plan.Buffers[a.Buffer].Node.MaskedLength() != 0 && len(a.Indirect) == 0 && slices.Min(a.Strides) >= 0
}

// unmasked returns the iterations in which each of masks is true.
func (d *demand) unmasked(l *Loop, masks []int) (regions []region) {
	for _, access := range masks {
		a := &l.Accesses[access]
		mask := d.plan.Buffers[a.Buffer].Node
		extent := d.scaled(d.given(mask.MaskedLength()), 1, -a.Offset, 1, mask.Count())
		regions = append(regions, region{weights: a.Strides, extent: extent})
	}
	return regions
}

// extentAlong returns how many indices of an axis lie in regions, or 0 if they do not say.
func extentAlong(regions []region, axis int) Extent {
	for _, r := range regions {
		if r.axis() == axis && r.period == 0 {
			return r.extent
		}
	}
	return 0
}

// withExtent adds the first so many indices of an axis to regions, unless extent is 0.
//
//go:noinline
func withExtent(regions []region, rank, axis int, extent Extent) []region {
	if extent == 0 {
		return regions
	}
	return append(slices.Clip(regions), along(rank, axis, extent))
}

func (d *demand) visitProduct(s *Step, regions []region) {
	switch p := s.Product.(type) {
	case *Matmul:
		p.NeededDepth = d.given(p.depthLength)
		for _, o := range []*Operand{&p.A, &p.B} {
			d.read(&o.Access, o.Dims, withExtent(regions, len(o.Dims), len(o.Dims)-1, p.NeededDepth))
		}
	case *Conv:
		rank := len(p.A.Dims)
		p.NeededSums = []Extent{extentAlong(regions, 0), extentAlong(regions, 1), extentAlong(regions, 2)}
		ofInput := withExtent(nil, rank, 0, p.NeededSums[0])
		for i, a := range []SpatialAxis{p.Down, p.Along} {
			if outputs := p.NeededSums[i+1]; outputs != 0 {
				beyond := (a.Tile-2)*a.Stride + (a.Taps-1)*a.Dilation + 1 - a.Before // to the end of a whole tile
				ofInput = withExtent(ofInput, rank, i+1, d.scaled(outputs, a.Stride, beyond, 1, a.Inputs))
			}
		}
		d.read(&p.A.Access, p.A.Dims, ofInput)
		d.read(&p.B.Access, p.B.Dims, nil)
	}
}

func (d *demand) visitCall(c *Call, n *ir.Node) (regions []region) {
	switch op := c.Def.Op; {
	case c.attends():
		return d.visitAttention(c)
	case op == ir.Sort || op == ir.ArgSort:
		axis, _ := c.Def.Ordering()
		return d.visitLines(c, axis)
	case op == ir.Cumulative:
		_, axis, _ := c.Def.Cumulation()
		return d.visitLines(c, axis)
	case op == ir.Reshape || op.Class() == ir.Elementwise && !n.MayFail():
		regions = d.regionsOf(&c.Out, c.Def.Dims)
	}
	for i := range c.Args {
		if arg := &c.Args[i]; arg.Blocks != 0 {
			d.read(&arg.Access, arg.Dims, nil)
		} else if c.Def.Op != ir.Scatter || i > 0 {
			d.read(&arg.Access, arg.Dims, regions)
		}
	}
	return nil
}

// visitLines returns regions along the other axes of a call that takes whole lines along one.
func (d *demand) visitLines(c *Call, axis int) []region {
	regions := slices.DeleteFunc(d.regionsOf(&c.Out, c.Def.Dims), func(r region) bool {
		return r.axis() == axis || r.period != 0
	})
	d.read(&c.Args[0].Access, c.Args[0].Dims, regions)
	return regions
}

// visitAttention returns regions along the batch axes and the queries.
func (d *demand) visitAttention(c *Call) []region {
	a, attrs := c.Attention(), c.Def.Attrs.(ir.AttentionAttrs)
	row := len(a.Batches)
	var written []region
	if c.Def.IsTuple() {
		for i := range c.Results {
			own := d.regionsOf(&c.Results[i].Access, c.Results[i].Dims)
			if i > 0 {
				own = slices.DeleteFunc(own, func(r region) bool { return extentAlong(written, r.axis()) == 0 })
				for j := range own {
					own[j].extent = d.greater(own[j].extent, extentAlong(written, own[j].axis()))
				}
			}
			written = slices.DeleteFunc(own, func(r region) bool { return r.axis() >= row || r.period != 0 })
		}
	} else {
		written = d.regionsOf(&c.Out, c.Def.Dims)
	}
	var batches []region
	for axis := range row {
		batches = withExtent(batches, row, axis, extentAlong(written, axis))
	}
	queries, keys := extentAlong(written, row), d.given(attrs.Keys)
	if queries == 0 {
		queries = d.given(attrs.Queries)
	}
	ofQueries := withExtent(batches, row+1, row, queries)
	for i := range c.Args {
		var regions []region
		switch arg := &c.Args[i]; {
		case arg == a.K || arg == a.V:
			regions = withExtent(batches, row+1, row, keys)
		case arg == a.Bias || arg == a.Mask:
			regions = withExtent(ofQueries, row+2, row+1, keys)
		case arg == a.Q || c.Def.IsTuple() && i >= len(c.Args)-2:
			regions = ofQueries
		}
		d.read(&c.Args[i].Access, c.Args[i].Dims, regions)
	}
	return ofQueries
}

// shortestNeededRun is the number of elements that pay for finding where a run of them lies.
const shortestNeededRun = 256

// cut sets a step's Needed. It splits an axis that has padding in several places.
func (d *demand) cut(s *Step, regions []region) {
	if len(regions) == 0 {
		return
	}
	l := s.elementLoop()
	if l == nil {
		s.Call.Needed = make([]Extent, len(s.Call.Args[0].Dims))
		for _, r := range regions {
			s.Call.Needed[r.axis()] = r.extent
		}
		return
	}
	l.Needed = make([]Extent, len(l.Dims))
	// From the last axis, and from the longest period, so that a split moves none that are yet to come.
	lists.SortStableFunc(regions, func(a, b region) int {
		return cmp.Or(b.axis()-a.axis(), cmp.Compare(uint(b.period-1), uint(a.period-1)))
	})
	splits := 0 // of the axis at hand
	for i, r := range regions {
		if i > 0 && r.axis() != regions[i-1].axis() {
			splits = 0
		}
		axis := r.axis() + splits
		size := cmp.Or(r.period, l.Dims[axis])
		run := size * ir.Product(l.Dims[axis+1:])
		if across := s.transposedAxis(); across >= 0 && axis == len(l.Dims)-1 && size%stripColumns == 0 {
			run *= l.Dims[across] // see inStrips
		}
		switch {
		case s.Loop != nil && run < shortestNeededRun && run < ir.Product(l.Dims):
		case r.period == 0:
			l.Needed[axis] = r.extent
		case l.Dims[axis]%r.period == 0 && s.split(axis, r.period):
			if outer := l.Needed[axis]; outer != 0 {
				l.Needed[axis] = d.scaled(outer, 1, 0, r.period, l.Dims[axis])
			}
			l.Needed = lists.Insert(l.Needed, axis+1, r.extent)
			splits++
		}
	}
	d.inStrips(s)
}

// stripColumns is a cache line of 32-bit elements, and whole vectors on any machine.
const stripColumns = 16

// transposedAxis returns the axis along which a loop loads what it stores along its last, or -1.
func (s *Step) transposedAxis() int {
	if s.Loop == nil || s.Loop.Reduced > 0 {
		return -1
	}
	l, last := s.Loop, len(s.Loop.Dims)-1
	for _, e := range l.Exprs {
		for axis := 0; axis < last && e.Op == ir.Param; axis++ {
			if l.Dims[axis] > 1 && l.Accesses[e.Access].Transposed(axis, last) {
				return axis
			}
		}
	}
	return -1
}

// inStrips makes a transposing loop skip whole strips of its last axis.
// Its kernel transposes only its last two axes, and needs a fixed size for the second.
func (d *demand) inStrips(s *Step) {
	l, across := s.Loop, s.transposedAxis()
	if across < 0 {
		return
	}
	last := len(l.Dims) - 1
	if l.Needed[last] == 0 || l.Dims[last]%stripColumns != 0 {
		return
	}
	s.split(last, stripColumns)
	l.Needed[last] = d.scaled(l.Needed[last], 1, 0, stripColumns, l.Dims[last])
	l.Needed = append(slices.Delete(lists.Clone(l.Needed), across, across+1), l.Needed[across], 0)
	order := append(slices.Delete(ir.Span(0, last+1), across, across+1), across, last+1)
	l.Dims = reorderDims(l.Dims, order, stridesOf(s.accesses()))
}

// fewestBatchedRows is the bound on a product's rows from which they pay for reading B again.
const fewestBatchedRows = 64

// split replaces an axis of a loop, or a batch or row axis of a Matmul, by two. The inner has so many indices.
func (s *Step) split(axis, inner int) bool {
	l := s.elementLoop()
	m, isMatmul := s.Product.(*Matmul)
	if s.Product != nil && (!isMatmul || axis == m.ColumnAxis()) {
		return false
	}
	if isMatmul {
		// Long runs of rows are products of their own, whose rows then lie evenly.
		if first := len(m.BatchDims()); axis > first || axis == first && inner < fewestBatchedRows {
			m.RowAxes++
		}
		for _, o := range []*Operand{&m.A, &m.B} {
			own := min(o.Dims[axis], inner)
			o.Dims = ir.SplitAxis(o.Dims, axis, o.Dims[axis]/own, own)
		}
	}
	for _, a := range s.accesses() {
		a.Strides = lists.Insert(lists.Clone(a.Strides), axis, a.Strides[axis]*inner)
	}
	l.Dims = ir.SplitAxis(l.Dims, axis, l.Dims[axis]/inner, inner)
	return true
}
