package plan

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// A graph that serves many sizes has padding that nothing needs. Going from the last step to the first,
// the readers of a buffer say which of its elements they need, and that says which indices its writer may skip.
// A step may always do more, so whatever is not understood here costs only time.

// limit says that an element of a buffer is needed only if its place, modulo period, is below extent.
type limit struct {
	period int
	extent Extent
}

// region says that an iteration of a step is needed only if the sum of its indices times weights is below extent.
// With a period there is one weight, of 1, and the index counts modulo that.
type region struct {
	weights []int
	period  int
	extent  Extent
}

// along returns the region of the first so many indices of an axis.
func along(rank, axis int, extent Extent) region {
	weights := make([]int, rank)
	weights[axis] = 1
	return region{weights: weights, extent: extent}
}

// axis returns the one axis that the region counts along, or -1.
func (r *region) axis() int {
	axis := slices.Index(r.weights, 1)
	if axis < 0 || slices.Max(r.weights) > 1 || slices.Contains(r.weights[axis+1:], 1) {
		return -1
	}
	return axis
}

// sweep is an access in the iterations of its step that lie in all the regions.
type sweep struct {
	*Access
	dims    []int
	regions []region // of two along one axis, the earlier is the tighter
}

// reach returns how far each axis moves the access within a period, and how far all do from its start.
// It fails if they may carry into the next period, other than by one axis that goes round evenly.
func (s *sweep) reach(period int) (each []int, total int, ok bool) {
	each, total = make([]int, len(s.dims)), s.Offset%period
	for axis, size := range s.dims {
		switch stride := s.Strides[axis]; {
		case size == 1 || stride%period == 0:
		case stride < 0:
			return nil, 0, false
		case stride*(size-1) >= period && period%stride == 0:
			each[axis] = period - stride
		default:
			each[axis] = stride * (size - 1)
		}
		total += each[axis]
	}
	for _, term := range s.Indirect {
		if term.Scale%period != 0 && (term.Scale < 0 || term.Reach == 0) {
			return nil, 0, false
		}
		total += term.Scale % period * (term.Reach - 1)
	}
	return each, total, s.Offset >= 0 && total < period
}

// pitch returns how many elements the access moves for each unit of a region's sum, or 0 if not evenly.
func (s *sweep) pitch(r *region) (pitch int) {
	for axis, weight := range r.weights {
		if weight == 0 || s.dims[axis] == 1 {
			continue
		}
		stride := s.Strides[axis]
		if stride <= 0 || stride%weight != 0 || pitch != 0 && stride/weight != pitch {
			return 0
		}
		pitch = stride / weight
	}
	return pitch
}

// span returns how far the axes of a region move the access, in one of its own periods.
func (s *sweep) span(r *region) (span int) {
	if r.period != 0 {
		return s.pitch(r) * (r.period - 1)
	}
	for axis, weight := range r.weights {
		if weight != 0 {
			span += s.Strides[axis] * (s.dims[axis] - 1)
		}
	}
	return span
}

// demand is what the later steps of a plan need of each buffer.
type demand struct {
	extents
	readers [][]sweep // by buffer
}

// bound returns how much of each period a reader needs, or 0 if that is not known.
func (d *demand) bound(s *sweep, period int) Extent {
	_, total, ok := s.reach(period)
	if !ok {
		return 0
	}
	var outermost *region
	for i := range s.regions {
		r := &s.regions[i]
		pitch := s.pitch(r)
		fits := pitch > 0 && s.span(r) < period && (r.period == 0 || pitch*r.period == period)
		if fits && (outermost == nil || pitch > s.pitch(outermost)) {
			outermost = r
		}
	}
	if outermost == nil {
		return d.constant(total + 1)
	}
	pitch := s.pitch(outermost)
	return d.scaled(outermost.extent, pitch, total-s.span(outermost)-pitch+1, 1, period)
}

// periodsOf returns the periods in which a reader of n's buffer leaves the most out.
func periodsOf(s *sweep, n *ir.Node) (periods []int) {
	boundaries := append(ir.Strides(n.Dims), n.Count())
	for _, period := range boundaries {
		if _, total, ok := s.reach(period); ok && total < period/2 {
			periods = append(periods, period)
		}
	}
	boundaries = append(boundaries, s.Strides...)
	slices.Sort(boundaries)
	for i := range s.regions {
		r := &s.regions[i]
		holds := func(period int) bool {
			if period <= s.span(r) {
				return false
			}
			_, _, ok := s.reach(period)
			return ok
		}
		if pitch := s.pitch(r); pitch > 0 && r.period != 0 {
			periods = append(periods, pitch*r.period)
		} else if pitch > 0 {
			if at := slices.IndexFunc(boundaries, holds); at >= 0 {
				periods = append(periods, boundaries[at])
			}
		}
	}
	return periods
}

// limitsOf returns what is needed of a buffer, once its readers are known.
func (d *demand) limitsOf(buffer int) (limits []limit) {
	b := &d.plan.Buffers[buffer]
	if lengths := b.Node.RealLengths(); lengths != nil {
		for axis, stride := range ir.Strides(b.Node.Dims) {
			if period := stride * b.Node.Dims[axis]; lengths[axis] != 0 {
				limits = append(limits, limit{period, d.scaled(d.given(lengths[axis]), stride, 0, 1, period)})
			}
		}
		return limits
	}
	if b.Role == Output {
		return nil
	}
	var periods []int
	for i := range d.readers[buffer] {
		periods = append(periods, periodsOf(&d.readers[buffer][i], b.Node)...)
	}
	slices.Sort(periods)
	for _, period := range slices.Compact(periods) {
		if extent := d.boundOfAll(d.readers[buffer], period); extent != 0 {
			limits = append(limits, limit{period, extent})
		}
	}
	return limits
}

// boundOfAll is bound for several readers. It is 0 unless they leave out enough to be worth it.
func (d *demand) boundOfAll(readers []sweep, period int) (all Extent) {
	for i := range readers {
		own := d.bound(&readers[i], period)
		if own == 0 {
			return 0
		}
		if value, ok := d.constantOf(own); ok && value > period/2 {
			return 0
		}
		if all == 0 {
			all = own
		}
		all = d.greater(all, own)
	}
	return all
}

// regionsOf returns the iterations in which a store writes something that is needed.
func (d *demand) regionsOf(store *Access, dims []int) (regions []region) {
	s := sweep{Access: store, dims: dims}
	for _, l := range d.limitsOf(store.Buffer) {
		each, _, ok := s.reach(l.period)
		outermost := -1
		for axis := range each {
			if each[axis] > 0 && (outermost < 0 || store.Strides[axis] > store.Strides[outermost]) {
				outermost = axis
			}
		}
		if !ok || outermost < 0 {
			continue
		}
		stride := store.Strides[outermost]
		size := each[outermost]/stride + 1
		r := along(len(dims), outermost, d.scaled(l.extent, 1, -(store.Offset%l.period), stride, size))
		if size < dims[outermost] {
			r.period = size
		}
		regions = append(regions, r)
	}
	return regions
}

// regionsOfAll is regionsOf for several stores of one step.
func (d *demand) regionsOfAll(stores []*Access, dims []int) []region {
	regions := d.regionsOf(stores[0], dims)
	for _, store := range stores[1:] {
		var common []region
		for _, other := range d.regionsOf(store, dims) {
			alike := func(r region) bool { return r.axis() == other.axis() && r.period == other.period }
			if at := slices.IndexFunc(regions, alike); at >= 0 {
				other.extent = d.greater(other.extent, regions[at].extent)
				common = append(common, other)
			}
		}
		regions = common
	}
	return regions
}

// read notes a reader. Its indices must be right in any iteration that runs, and so in all.
func (d *demand) read(a *Access, dims []int, regions []region) {
	if a.Buffer != NoBuffer {
		d.readers[a.Buffer] = append(d.readers[a.Buffer], sweep{a, dims, regions})
	}
	for _, term := range a.Indirect {
		d.read(term.Index, dims, nil)
	}
}
