package vm

import "github.com/tenon-ml/tenon/internal/base/dtype"

// A complex Value is two bundles, one of real parts and one of imaginary parts. It can be loaded, stored, set,
// selected, converted and shuffled. Arithmetic works on its Real and Imag.

// Complex joins two bundles of F32 or of F64.
func Complex(re, im Value) Value {
	parts := partsOf(re, im)
	spread := func(v Value) Value {
		if v.Parts < parts {
			return v.Variable(parts)
		}
		return v.inRegisters()
	}
	z := Value{&location{b: re.b, width: re.width, first: spread(re).first, imag: spread(im).first}, parts, dtype.C64}
	if re.Type == dtype.F64 {
		z.Type = dtype.C128
	}
	return z
}

func (v Value) isComplex() bool { return v.Type >= dtype.C64 }

// Real returns the real parts of a complex v, in the same registers.
//
//go:noinline
func (v Value) Real() Value { return v.b.value(v.Type.Part(), v.laneBytes(), v.first, v.Parts) }

// Imag returns the imaginary parts likewise.
//
//go:noinline
func (v Value) Imag() Value { return v.b.value(v.Type.Part(), v.laneBytes(), v.imag, v.Parts) }

// fills reports whether lanes of a type take the whole of a vector.
func (b *Builder) fills(t dtype.DType) bool { return b.Lanes*t.Size() == b.Machine.VectorBytes }

func (b *Builder) loadComplex(stored dtype.DType, parts int, runs func(part int) Run) Value {
	t := stored.Part()
	if !b.fills(t) {
		both := b.LoadRuns(dtype.U64, parts, runs)
		low := func(v Value) Value { return v.Signed().Convert(dtype.I32).As(t) }
		return Complex(low(both), low(both.ShiftRight(32)))
	}
	z := b.NewValue(stored, parts)
	for part := range parts {
		var re, im Value
		if run := runs(part); run.contiguous(stored) && run.Count == b.Lanes {
			re, im = b.Load(t, run.Start, b.Lanes), b.Load(t, run.Start.Plus(b.Machine.VectorBytes), b.Lanes)
			re, im = unzip(re, im)
		} else {
			re, im = b.LoadRuns(t, 1, run.shifted(0)), b.LoadRuns(t, 1, run.shifted(t.Size()))
		}
		z.Part(part).Set(Complex(re, im))
	}
	return z
}

func (b *Builder) storeComplex(stored dtype.DType, parts int, runs func(part int) Run, z Value) {
	t := stored.Part()
	if !b.fills(t) {
		low, high := z.Real().Unsigned().Convert(dtype.U64), z.Imag().Unsigned().Convert(dtype.U64)
		b.StoreRuns(dtype.U64, parts, runs, low.Or(high.ShiftLeft(32)))
		return
	}
	for part := range parts {
		re, im := z.Real().Part(part), z.Imag().Part(part)
		if run := runs(part); run.contiguous(stored) && run.Count == b.Lanes {
			first, second := zip(re, im)
			b.Store(t, run.Start, b.Lanes, first)
			b.Store(t, run.Start.Plus(b.Machine.VectorBytes), b.Lanes, second)
		} else {
			b.StoreRuns(t, 1, run.shifted(0), re)
			b.StoreRuns(t, 1, run.shifted(t.Size()), im)
		}
	}
}

// shifted returns the runs of a bundle of one part, which lies so many bytes past r.
//
//go:noinline
func (r Run) shifted(bytes int) func(int) Run {
	moved := r
	moved.Start = r.Start.Plus(bytes)
	if r.Lane != nil {
		moved.Lane = func(lane int) Address { return r.Lane(lane).Plus(bytes) }
	}
	return func(int) Run { return moved }
}

// unzip returns the even and the odd lanes of v and then w.
func unzip(v, w Value) (even, odd Value) {
	v, w, group := crossPieces(v, w)
	take := func(first int) Value {
		return v.Shuffle(w, func(lane int) int {
			place := lane%group*2 + first
			return place/group*v.b.Lanes + lane/group*group + place%group
		})
	}
	return take(0), take(1)
}

// zip is the inverse of unzip.
func zip(even, odd Value) (v, w Value) {
	group := even.b.shuffleGroup()
	take := func(first int) Value {
		return even.Shuffle(odd, func(lane int) int {
			return lane%2*even.b.Lanes + lane/group*group + first + lane%group/2
		})
	}
	v, w, _ = crossPieces(take(0), take(group/2))
	return v, w
}

// shuffleGroup returns how many lanes one instruction mixes. A vector of two pieces has none that mixes them all.
func (b *Builder) shuffleGroup() int {
	if b.Machine.VectorBytes == 2*PieceBytes {
		return b.Lanes / 2
	}
	return b.Lanes
}

// crossPieces exchanges v's second group of lanes with w's first, if there are two groups.
func crossPieces(v, w Value) (_, _ Value, group int) {
	group = v.b.shuffleGroup()
	if group == v.b.Lanes {
		return v, w, group
	}
	take := func(first int) Value {
		return v.Shuffle(w, func(lane int) int { return lane/group*v.b.Lanes + first + lane%group })
	}
	return take(0), take(group), group
}
