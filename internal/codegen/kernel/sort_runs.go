package kernel

import (
	"github.com/tenon-ml/tenon/internal/codegen/vm"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// SortRuns describes the kernel that sorts runs of several of the largest tiles, and uses
// its source up. It is a bitonic sort in which each lane of the run's vectors is one stretch
// of the result. So nearly every stage compares whole vectors, and lanes move only near the end.
type SortRuns struct {
	Tile
	Run int // a power of 2
}

// AppendKey implements Description.
func (s SortRuns) AppendKey(key []byte) []byte {
	return ir.AppendInts(append(key, "sort runs"...), []int{int(s.Key), s.Keys, s.Run})
}

type runWriter struct {
	SortRuns
	b             *vm.Builder
	source        vm.Address
	vectors, held int // in the run, and in registers at once
}

// Write implements Description.
func (s SortRuns) Write(m *vm.Machine) *vm.Builder {
	bytes := s.Run * s.Key.Size()
	return eachTile(m, s.Key, bytes, bytes, func(b *vm.Builder, source, target vm.Address) {
		w := runWriter{s, b, source, s.Run / b.Lanes, s.Keys / b.Lanes}
		w.sortLanes()
		w.mergeLanes(target)
	})
}

// sortLanes sorts down each lane. Odd lanes are complemented, so in truth they fall.
func (w runWriter) sortLanes() {
	w.pass(w.held, 1, false, w.inPlace(func(v []vm.Value) {
		w.complement(v, func(lane int) bool { return lane&1 != 0 })
		for size := 2; size <= len(v); size *= 2 {
			exchangeVectors(v, size-1)
			finishVectors(v, size/2)
		}
	}))
	for size := 2 * w.held; size <= w.vectors; size *= 2 {
		stride := w.strideFor(size)
		w.pass(size, stride, true, w.inPlace(func(v []vm.Value) {
			exchangeVectors(v, len(v)-1)
			finishVectors(v, len(v)/2)
		}))
		w.finish(stride, 1)
	}
}

// mergeLanes merges groups of lanes in pairs. The last pass of all also transposes.
func (w runWriter) mergeLanes(target vm.Address) {
	stride := w.strideFor(w.vectors)
	for lanes := 2; lanes <= w.b.Lanes; lanes *= 2 {
		w.pass(w.vectors, stride, false, w.inPlace(func(v []vm.Value) {
			w.complement(v, func(lane int) bool { return (lane&(lanes/2) != 0) != (lane&lanes != 0) })
			n := newNetwork(w.b, len(v), func(i int) vm.Value { return v[i] })
			n.finish(lanes)
			copy(v, n.vectors())
			finishVectors(v, len(v))
		}))
		if lanes < w.b.Lanes {
			w.finish(stride, 1)
		}
	}
	w.finish(stride, w.held)
	to, size := w.b.Locate(target), w.Key.Size()
	w.pass(w.held, 1, false, func(v []vm.Value, _ func(int) vm.Address) {
		finishVectors(v, len(v))
		for i, vector := range w.transposed(v) {
			lane, first := i*w.b.Lanes/w.held, i*w.b.Lanes%w.held
			w.b.Store(w.Key, vm.At(to, (lane*w.vectors+first)*size), w.b.Lanes, vector)
		}
		w.b.Advance(to, w.held*size)
	})
}

// strideFor returns the power of held at which the registers can span a run of so many vectors.
func (w runWriter) strideFor(run int) int {
	stride := 1
	for stride*w.held < run {
		stride *= w.held
	}
	return stride
}

// finish does the stages within runs of so many vectors, down to a distance.
func (w runWriter) finish(run, distance int) {
	for ; run > distance; run /= w.held {
		w.pass(run, run/w.held, false, w.inPlace(func(v []vm.Value) { finishVectors(v, len(v)) }))
	}
}

// passBody takes some vectors, and where each came from.
type passBody func(v []vm.Value, at func(i int) vm.Address)

// pass gives body each set of vectors that lie stride apart in a run. If mirrored, the
// sets go through the second half of the run backwards.
func (w runWriter) pass(run, stride int, mirrored bool, body passBody) {
	b, bytes, count := w.b, w.b.Machine.VectorBytes, run/stride
	start := b.Locate(w.source)
	b.Times(w.vectors/run, func() {
		rising, falling := b.Copy(start), b.Locate(vm.At(start, (stride-1)*bytes))
		at := func(i int) vm.Address {
			if mirrored && i >= count/2 {
				return vm.At(falling, i*stride*bytes)
			}
			return vm.At(rising, i*stride*bytes)
		}
		b.Times(stride, func() {
			v := make([]vm.Value, count)
			for i := range v {
				v[i] = b.Load(w.Key, at(i), b.Lanes)
			}
			body(v, at)
			b.Advance(rising, bytes)
			b.Advance(falling, -bytes)
		})
		b.Advance(start, run*bytes)
	})
}

func (w runWriter) inPlace(change func(v []vm.Value)) passBody {
	return func(v []vm.Value, at func(int) vm.Address) {
		change(v)
		for i, vector := range v {
			w.b.Store(w.Key, at(i), w.b.Lanes, vector)
		}
	}
}

func (w runWriter) complement(v []vm.Value, in func(lane int) bool) {
	mask := w.b.Const(w.Key, 0).Shuffle(w.b.Const(w.Key, -1), func(lane int) int {
		if in(lane) {
			return w.b.Lanes + lane
		}
		return lane
	})
	for i := range v {
		v[i] = v[i].Xor(mask)
	}
}

// transposed returns v's keys lane after lane.
func (w runWriter) transposed(v []vm.Value) []vm.Value {
	for moved := 1; moved < w.b.Lanes; moved *= 2 {
		var even, odd []vm.Value
		for i := 0; i < len(v); i += 2 {
			even = append(even, v[i].Shuffle(v[i+1], func(lane int) int { return 2 * lane }))
			odd = append(odd, v[i].Shuffle(v[i+1], func(lane int) int { return 2*lane + 1 }))
		}
		v = append(even, odd...)
	}
	return v
}

// exchangeVectors and finishVectors are a network's exchange and finish, with a whole vector for each wire.
func exchangeVectors(v []vm.Value, bits int) {
	for i := range v {
		if other := i ^ bits; i < other {
			v[i], v[other] = ordered(v[i], v[other])
		}
	}
}

func finishVectors(v []vm.Value, run int) {
	for distance := run / 2; distance >= 1; distance /= 2 {
		exchangeVectors(v, distance)
	}
}
