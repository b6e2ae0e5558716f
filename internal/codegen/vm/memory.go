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
func (b *Builder) Broadcast(stored dtype.DType, a Address) Value {
	return b.LoadRuns(stored, 1, func(int) Run { return Run{Start: a} })
}

// LoadRuns reads a bundle. Bool comes as a mask, and the narrow floats as F32.
func (b *Builder) LoadRuns(stored dtype.DType, parts int, runs func(part int) Run) Value {
	raw := rawType(stored)
	v := b.NewValue(LaneType(raw), parts)
	for part := range parts {
		switch run := runs(part); {
		case run.Lane == nil && run.Stride == 0:
			b.target.Broadcast(v.reg(part), raw, run.Start)
		case run.contiguous(raw):
			b.target.Load(v.reg(part), raw, run.Start, run.Count)
		default:
			b.target.Gather(v.reg(part), raw, run.Count, run.at)
		}
	}
	switch stored {
	case dtype.Bool:
		return v.Const(0).Less(v)
	case dtype.BF16:
		return v.ShiftLeft(16).As(dtype.F32)
	}
	return v
}

// StoreRuns writes a bundle. For BF16 it must be rounded already.
func (b *Builder) StoreRuns(stored dtype.DType, parts int, runs func(part int) Run, v Value) {
	switch stored {
	case dtype.Bool:
		v = v.Select(b.Const(dtype.I32, 1), b.Const(dtype.I32, 0))
	case dtype.BF16:
		v = v.Unsigned().ShiftRight(16)
	}
	v = v.inRegisters()
	for part := range parts {
		if run, raw := runs(part), rawType(stored); run.contiguous(raw) {
			b.target.Store(v.reg(part), raw, run.Start, run.Count)
		} else {
			b.target.Scatter(v.reg(part), raw, run.Count, run.at)
		}
	}
}

// rawType returns the type that a Target moves in place of a stored type.
func rawType(stored dtype.DType) dtype.DType {
	switch stored {
	case dtype.Bool:
		return dtype.U8
	case dtype.BF16:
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
