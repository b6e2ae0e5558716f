package wire

// Sparse holds the elements of a tensor that are not zero.
type Sparse struct{ Values, Indices *Tensor }

// sparseTensor reads a SparseTensorProto, which takes its name and type from its values.
func (r *reader) sparseTensor(data []byte) *Tensor {
	t := &Tensor{Sparse: &Sparse{Values: &Tensor{}, Indices: &Tensor{}}}
	for f := range r.fields(data) {
		switch f.number {
		case 1:
			t.Sparse.Values = r.tensor(f.bytes())
		case 2:
			t.Sparse.Indices = r.tensor(f.bytes())
		case 3:
			t.Dims = r.appendInts(t.Dims, f)
		}
	}
	t.Name, t.Type = t.Sparse.Values.Name, t.Sparse.Values.Type
	return t
}
