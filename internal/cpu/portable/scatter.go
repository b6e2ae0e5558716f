package portable

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

// scattering is a scatter, or one thread's part of it. Every array has the updates' axes.
type scattering struct {
	target  array // where each update lands when all indices are 0
	updates array
	indices []array
	scales  []int // the target's stride for each index
}

// scatter updates out, which the plan has already filled with the first argument.
func scatter(f *run.Frame, def *ir.Def, args []array, out array) error {
	walks, indexed := def.ScatterAxes()
	s := scattering{out.walked(walks, args[1].dims), args[1], args[2:], ir.Pick(out.strides, indexed)}
	axis, parts := s.division(walks, indexed, f.Threads())
	return f.Parallel(parts, func(_ *run.Worker, part int) {
		own := s
		own.indices = lists.Clone(s.indices)
		all := []*array{&own.updates, &own.target}
		for i := range own.indices {
			all = append(all, &own.indices[i])
		}
		if parts > 1 {
			for _, a := range all {
				a.keepPart(axis, part, parts)
			}
		}
		coalesce(all...)
		own.apply(f, newWriter(def.Bodies[0], &own.target, &own.updates))
	})
}

// walked returns the view of a in which axis i, of size dims[i], moves along walks[i], or nowhere if that is -1.
func (a array) walked(walks, dims []int) array {
	strides := make([]int, len(walks))
	for axis, walked := range walks {
		if walked >= 0 {
			strides[axis] = a.strides[walked]
		}
	}
	a.dims, a.strides = dims, strides
	return a
}

func (a *array) keepPart(axis, part, parts int) {
	size, rest := a.dims[axis]/parts, a.dims[axis]%parts
	a.start += (part*size + min(part, rest)) * a.strides[axis]
	if part < rest {
		size++
	}
	a.dims = ir.Resized(a.dims, axis, size)
}

// shortestShare keeps threads that share a row out of each other's cache lines.
const shortestShare = 128

// division returns an axis along which no two updates meet, so that threads can share it
// without changing the order on any element, and the number of parts to cut it into.
func (s *scattering) division(walks, indexed []int, threads int) (axis, parts int) {
	if s.target.dtype.Bits() < 8 {
		return 0, 1
	}
	dims := s.updates.dims
	threads = min(threads, ir.Product(dims)/(4*workPerChunk))
	moves := func(stride int) bool { return stride != 0 }
	parts = 1
	for i, walked := range walks {
		j := slices.Index(indexed, walked)
		if walked < 0 || j >= 0 && slices.ContainsFunc(s.indices[j].strides, moves) {
			continue
		}
		if most := min(threads, dims[i], dims[i]*s.target.strides[i]/shortestShare); most > parts {
			axis, parts = i, most
		}
	}
	return axis, parts
}

// apply goes through the updates in order.
func (s *scattering) apply(f *run.Frame, w writer) {
	dims := s.updates.dims
	length, total := dims[len(dims)-1], ir.Product(dims)
	variesInRow := func(a array) bool { return a.innerStride() != 0 }
	wholeRows := s.target.innerStride() != 0 && !slices.ContainsFunc(s.indices, variesInRow)
	longest := workPerChunk
	var places []int
	if !wholeRows {
		longest = runLength
		places = make([]int, min(length, runLength))
	}
	for number, unchecked := 0, 0; number < total; {
		count := min(length-number%length, longest)
		if at := s.target.offset(number); wholeRows {
			var place [1]int
			s.locate(place[:], at, number)
			w.row(place[0], s.updates.offset(number), count)
		} else {
			s.locate(places[:count], at, number)
			w.each(places[:count], s.updates.offset(number))
		}
		number += count
		unchecked += count
		if unchecked >= workPerChunk {
			unchecked = 0
			if f.Cancelled() {
				return
			}
		}
	}
}

// locate finds where a run of updates lands.
func (s *scattering) locate(places []int, at, number int) {
	stride := s.target.innerStride()
	for i := range places {
		places[i] = at + i*stride
	}
	for j := range s.indices {
		index := &s.indices[j]
		values := memory.As[int64](index.data)
		from, stride := index.offset(number), index.innerStride()
		scale := s.scales[j]
		for i := range places {
			places[i] += int(values[from+i*stride]) * scale
		}
	}
}

// writer combines a run of updates, from a given offset, into the target.
type writer interface {
	row(at, from, count int)     // into distinct elements along the target's last axis
	each(places []int, from int) // into any elements, one after another
}

func newWriter(combine *ir.Func, target, updates *array) writer {
	if combine.Overwrites() {
		switch target.dtype.Bits() {
		case 8:
			return newCopier[uint8](target, updates)
		case 16:
			return newCopier[uint16](target, updates)
		case 32:
			return newCopier[uint32](target, updates)
		case 64:
			if target.dtype != dtype.C64 { // which is less strictly aligned
				return newCopier[uint64](target, updates)
			}
		}
	}
	op, _ := combine.Known()
	typed := accumulators[target.dtype]
	if typed != nil && (op == ir.Add || op == ir.Mul || op == ir.Max || op == ir.Min) {
		return typed(op, target, updates)
	}
	newWide := bySort(target.dtype, newWideWriter[int64], newWideWriter[float64], newWideWriter[complex128])
	return newWide(combine, target, updates)
}
