package wire

import "encoding/binary"

// Tensor is a TensorProto.
type Tensor struct {
	Name string
	Type int64
	Dims []int64
	// External says where the data is, if it is in another file.
	External map[string]string

	// LeftOut says where the data is in the model's own file, if Outline left it there.
	LeftOut *Span

	// InIntegers says that the data is a list of 32-bit integers, and not plain bytes.
	InIntegers bool
	// Sparse has the data, if the tensor is a SparseTensorProto.
	Sparse *Sparse

	message []byte
}

// ReadTensor reads a file that holds one tensor. The result points into data.
func ReadTensor(data []byte) (t *Tensor, err error) {
	defer recoverInto(&err)
	return new(reader).tensor(data), nil
}

func (r *reader) tensor(data []byte) *Tensor {
	t, external, isExternal := &Tensor{message: data}, map[string]string{}, false
	for f := range r.fields(data) {
		switch f.number {
		case 1:
			t.Dims = r.appendInts(t.Dims, f)
		case 2:
			t.Type = f.int()
		case 3:
			fail("tensors in segments are not supported")
		case 5:
			t.InIntegers = true
		case 8:
			t.Name = f.text()
		case 13:
			key, value := r.entry(f.bytes())
			external[key] = value
		case 14:
			isExternal = f.int() == 1
		case leftOutField:
			t.LeftOut = spanIn(f)
		}
	}
	if isExternal {
		t.External = external
	}
	return t
}

// Data returns the little-endian bytes of the elements, of which each takes width bytes if it is
// stored as an integer. Where the file holds just those bytes, they are not copied.
func (t *Tensor) Data(width int) (data []byte, err error) {
	defer recoverInto(&err)
	for f := range fields(t.message) {
		switch f.number {
		case 4, 9, 10: // floats, raw bytes, doubles
			if data == nil {
				data = f.data[:len(f.data):len(f.data)]
			} else {
				data = append(data, f.data...)
			}
		case 5, 7, 11: // int32, int64, uint64
			var element [8]byte
			for v := range f.varints() {
				binary.LittleEndian.PutUint64(element[:], v)
				data = append(data, element[:min(width, 8)]...)
			}
		}
	}
	return data, nil
}
