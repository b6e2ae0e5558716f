package vm

import "github.com/tenon-ml/tenon/internal/base/dtype"

// Run is the memory of one vector: Count elements, Stride bytes apart, or wherever Lane says if it is set.
type Run struct {
	Start  Address
	Stride int
	Count  int
	Lane   func(lane int) Address
}

func (r Run) at(lane int) Address {
	if r.Lane != nil {
		return r.Lane(lane)
	}
	return r.Start.Plus(lane * r.Stride)
}

func (r Run) contiguous(stored dtype.DType) bool {
	return r.Lane == nil && (r.Stride == stored.Size() || r.Count == 1)
}

// backwards reports whether r is a whole vector that lies in memory in the opposite order.
func (b *Builder) backwards(r Run, stored dtype.DType) bool {
	return r.Lane == nil && r.Stride == -stored.Size() && r.Count == b.Lanes && b.fills(LaneType(stored))
}

// Contiguous returns the runs that cover count elements from start, and how many there are.
func (b *Builder) Contiguous(stored dtype.DType, start Address, count int) (parts int, runs func(part int) Run) {
	return (count + b.Lanes - 1) / b.Lanes, func(part int) Run {
		size := stored.Size()
		return Run{Start: start.Plus(part * b.Lanes * size), Stride: size, Count: min(count-part*b.Lanes, b.Lanes)}
	}
}

// Load reads count neighbouring elements into as many parts as they need.
func (b *Builder) Load(stored dtype.DType, start Address, count int) Value {
	parts, runs := b.Contiguous(stored, start, count)
	return b.LoadRuns(stored, parts, runs)
}

// Store writes count neighbouring elements.
func (b *Builder) Store(stored dtype.DType, start Address, count int, v Value) {
	parts, runs := b.Contiguous(stored, start, count)
	b.StoreRuns(stored, parts, runs, v)
}

// Broadcast reads one element into every lane.
//
//go:noinline
func (b *Builder) Broadcast(stored dtype.DType, a Address) Value {
	return b.LoadRuns(stored, 1, func(int) Run { return Run{Start: a} })
}

// LoadRuns reads a bundle. Bool comes as a mask, and the narrow floats as F32.
func (b *Builder) LoadRuns(stored dtype.DType, parts int, runs func(part int) Run) Value {
	if stored.Is(dtype.Complex) {
		return b.loadComplex(stored, parts, runs)
	}
	raw := rawType(stored)
	v := b.NewValue(LaneType(raw), parts)
	for part := range parts {
		switch run := runs(part); {
		case run.Lane == nil && run.Stride == 0:
			b.target.Broadcast(v.reg(part), raw, run.Start)
		case run.contiguous(raw):
			b.target.Load(v.reg(part), raw, run.Start, run.Count)
		case b.backwards(run, raw):
			v.Part(part).Set(b.Load(raw, run.at(run.Count-1), run.Count).Reversed())
		default:
			b.target.Gather(v.reg(part), raw, run.Count, run.at)
		}
	}
	switch {
	case stored == dtype.Bool:
		return v.Const(0).Less(v)
	case stored == dtype.BF16:
		return v.ShiftLeft(16).As(dtype.F32)
	case stored.IsFloat8():
		return v.DecodeFloat8(stored)
	}
	return v
}

// StoreRuns writes a bundle. For BF16 and the 8-bit floats it must be rounded already.
func (b *Builder) StoreRuns(stored dtype.DType, parts int, runs func(part int) Run, v Value) {
	if stored.Is(dtype.Complex) {
		b.storeComplex(stored, parts, runs, v)
		return
	}
	v = v.encoded(stored)
	for part := range parts {
		switch run, raw := runs(part), rawType(stored); {
		case run.contiguous(raw):
			b.target.Store(v.reg(part), raw, run.Start, run.Count)
		case b.backwards(run, raw):
			b.target.Store(v.Part(part).Reversed().first, raw, run.at(run.Count-1), run.Count)
		default:
			b.target.Scatter(v.reg(part), raw, run.Count, run.at)
		}
	}
}

// encoded returns v as lanes of the stored type's rawType.
func (v Value) encoded(stored dtype.DType) Value {
	switch {
	case stored == dtype.Bool:
		v = v.Select(v.ConstOf(dtype.I32, 1), v.ConstOf(dtype.I32, 0))
	case stored == dtype.BF16:
		v = v.Unsigned().ShiftRight(16)
	case stored.IsFloat8():
		v = v.EncodeFloat8(stored)
	}
	return v.inRegisters()
}

// rawType returns the type that a Target moves in place of a stored type.
func rawType(stored dtype.DType) dtype.DType {
	switch {
	case stored == dtype.Bool || stored.IsFloat8():
		return dtype.U8
	case stored == dtype.BF16:
		return dtype.U16
	}
	return stored
}

// LoadColumns reads ColumnsPerLoad neighbouring columns of 32-bit elements, one for
// each part, from as many rows as there are lanes.
func (b *Builder) LoadColumns(stored dtype.DType, start Address, rowBytes int) Value {
	v := b.NewValue(stored, ColumnsPerLoad)
	b.target.LoadColumns(v.first, start, rowBytes)
	return v
}
