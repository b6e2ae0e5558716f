package layer

import (
	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/nn"
)

// rank is the axis between the two factors of an [Update].
var rank = tenon.Name("lora rank")

// An Update adds Scale × B·A to a matrix, without forming that product: LoRA.
type Update struct {
	A, B    tenon.Tensor // {rank, in} and {out, rank}
	Scale   float64
	Dropout float64    // of the input of a Dense
	RNG     *tenon.RNG // nil turns dropout off

	earlier *Update
}

// Dense is an [nn.Linear] that adapters can update.
type Dense struct {
	Weight tenon.Tensor `safetensors:"weight"` // {out, in}
	Bias   tenon.Tensor `safetensors:"bias"`   // {out}, or absent

	update *Update
}

// Add gives the layer an update, beside any that it has.
func (l *Dense) Add(u Update) {
	names := l.Weight.Shape()
	u.A, u.B = u.A.Named(rank, names.Name(1)), u.B.Named(names.Name(0), rank)
	u.earlier, l.update = l.update, &u
}

// Apply returns x · Weightᵀ + Bias, and the updates' part.
func (l Dense) Apply(x tenon.Tensor) tenon.Tensor {
	y := nn.Linear{Weight: l.Weight, Bias: l.Bias}.Apply(x)
	for u := l.update; u != nil && y.Err() == nil; u = u.earlier {
		low := nn.Linear{Weight: u.A}.Apply(nn.Dropout{Rate: u.Dropout}.Apply(x, u.RNG)).MulScalar(u.Scale)
		y = y.Add(nn.Linear{Weight: u.B}.Apply(low).Named(y.SymbolicShape().Names()...))
	}
	return y
}

// TiedTo returns a head that has the table's weight, unless it has its own.
func (l Dense) TiedTo(table Table) Dense {
	if l.Weight == (tenon.Tensor{}) {
		l.Weight = table.Weight
	}
	return l
}

// Table is an [nn.Embedding] that adapters can update. See [Lookup].
type Table struct {
	Weight tenon.Tensor `safetensors:"weight"` // {entries, width}

	update *Update
}

// Add gives the table an update whose input is the entries, beside any that it has.
func (t *Table) Add(u Update) {
	names := t.Weight.Shape()
	u.A, u.B = u.A.Named(rank, names.Name(0)), u.B.Named(names.Name(1), rank)
	u.earlier, t.update = t.update, &u
}

// Lookup returns rows of a table as F32. Only those rows are read and widened.
func Lookup(table Table, indices tenon.Tensor) tenon.Tensor {
	rows := nn.Embedding{Weight: table.Weight}.Apply(indices).Cast(tenon.F32)
	for u := table.update; u != nil; u = u.earlier {
		rows = rows.Add(u.widen(nn.Embedding{Weight: u.A.Permute()}.Apply(indices)))
	}
	return rows
}

// Rows returns all of a table as F32.
func (t Table) Rows() tenon.Tensor {
	rows := t.Weight.Cast(tenon.F32)
	for u := t.update; u != nil; u = u.earlier {
		rows = rows.Add(u.widen(u.A.Permute()))
	}
	return rows
}

// widen takes columns of A to the width of a table.
func (u *Update) widen(low tenon.Tensor) tenon.Tensor {
	y := nn.Linear{Weight: u.B}.Apply(low.Cast(tenon.F32).MulScalar(u.Scale))
	return y.Rename(-1, u.B.Shape().Name(0))
}
