package ops

import (
	"slices"

	"github.com/tenon-ml/tenon"
)

// PyTorch puts the amounts of a Pad in ONNX's order by a Reshape to two columns, a Slice, a Transpose and a Reshape
// back. What is here follows sizes through those, so that reading the result does not fix them.

// matrix is the elements, row by row, of a tensor of rank 2 that was made from a host value.
type matrix struct {
	dtype         tenon.DType
	rows, columns int
	ints          []integer
}

// setMatrix makes the first output of a tensor whose elements are m's, unless that is nil.
func (c *call) setMatrix(t tensor, m *matrix) tensor {
	check(t.Err())
	return c.setValue(0, &value{tensor: t, matrix: m})
}

func (m *matrix) transposed() *matrix {
	result := &matrix{dtype: m.dtype, rows: m.columns, columns: m.rows}
	for column := range m.columns {
		for row := range m.rows {
			result.ints = append(result.ints, m.ints[row*m.columns+column])
		}
	}
	return result
}

// sliced takes count rows or columns, step apart.
func (m *matrix) sliced(a axis, first, count, step int) *matrix {
	if a == 1 {
		return m.transposed().sliced(0, first, count, step).transposed()
	}
	rows := make([][]integer, count)
	for i := range rows {
		rows[i] = m.ints[(first+i*step)*m.columns:][:m.columns]
	}
	return &matrix{m.dtype, count, m.columns, slices.Concat(rows...)}
}
