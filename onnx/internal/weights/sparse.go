package weights

import (
	"fmt"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/onnx/internal/wire"
)

// dense gives a sparse tensor its zeros. Its indices are coordinates, or positions in the flattened tensor.
func (s *Store) dense(t *wire.Sparse, shape tenon.Shape) (tenon.Tensor, error) {
	values, err := s.tensor(t.Values)
	if err != nil {
		return tenon.Tensor{}, err
	}
	zeros := tenon.Full(shape, 0)
	if values.Shape().Count() == 0 {
		return zeros, nil
	}
	indices, err := s.tensor(t.Indices)
	if err != nil {
		return tenon.Tensor{}, fmt.Errorf("its indices: %w", err)
	}
	var result tenon.Tensor
	switch {
	case values.Rank() != 1 || indices.Rank() == 0 || indices.Size(0) != values.Size(0):
		return tenon.Tensor{}, fmt.Errorf("it has the values %v for the indices %v", values.Shape(), indices.Shape())
	case indices.Rank() == 1:
		result = zeros.Flatten().Put(0, indices, values, tenon.Overwrite).ReshapeTo(shape)
	case indices.Rank() == 2 && indices.Size(1) == shape.Rank():
		result = zeros.ScatterND(0, indices, values, tenon.Overwrite)
	default:
		return tenon.Tensor{}, fmt.Errorf("the indices %v do not suit %v", indices.Shape(), shape)
	}
	return result, result.Err()
}
