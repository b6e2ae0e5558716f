// Package weights makes tensors of a model's data, which stays in its mapped files.
package weights

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/mapped"
	"github.com/tenon-ml/tenon/onnx/internal/wire"
)

// Store is a model's file, and the files of external data that have been asked for.
type Store struct {
	path     string
	file     *mapped.File // nil for a model in memory
	external map[string]*mapped.File
}

// Open maps a model's file, and returns its bytes, which last until Close. The zero Store
// serves a model that is in memory already, and has no external data.
func Open(path string) (*Store, []byte, error) {
	file, err := mapped.Open(path)
	if err != nil {
		return nil, nil, err
	}
	return &Store{path: path, file: file, external: map[string]*mapped.File{}}, file.Bytes, nil
}

// Close leaves each file mapped for only as long as its tensors live.
func (s *Store) Close() {
	s.file.Release()
	for _, file := range s.external {
		file.Release()
	}
}

// Tensor returns a tensor of the model.
func (s *Store) Tensor(t *wire.Tensor) (tenon.Tensor, error) {
	result, err := s.tensor(t)
	if err != nil {
		return tenon.Tensor{}, fmt.Errorf("tensor %q: %w", t.Name, err)
	}
	return result, nil
}

// mostCopied is the size up to which a copy is cheaper than a hold on the file.
const mostCopied = 256

func (s *Store) tensor(t *wire.Tensor) (tenon.Tensor, error) {
	shape, err := shapeOf(t)
	if err != nil {
		return tenon.Tensor{}, err
	}
	var data []byte
	file := s.file
	if t.External != nil {
		file, data, err = s.externalData(t.External, shape.Bytes())
	} else {
		data, err = t.Data(tenon.NewShape(shape.DType()).Bytes())
	}
	switch {
	case err != nil:
		return tenon.Tensor{}, err
	case len(data) != shape.Bytes():
		return tenon.Tensor{}, fmt.Errorf("%v takes %d bytes, but it has %d", shape, shape.Bytes(), len(data))
	}
	var release func()
	if len(data) <= mostCopied {
		data = bytes.Clone(data)
	} else if file != nil {
		file.Retain()
		release = file.Release
	}
	result := tenon.FromBytes(data, shape, release)
	return result, result.Err()
}

func shapeOf(t *wire.Tensor) (tenon.Shape, error) {
	dt, err := DType(t.Type)
	if err != nil {
		return tenon.Shape{}, err
	}
	if len(t.Dims) > tenon.MaxRank {
		return tenon.Shape{}, fmt.Errorf("it has %d axes, and the limit is %d", len(t.Dims), tenon.MaxRank)
	}
	sizes := make([]int, len(t.Dims))
	for i, size := range t.Dims {
		if size < 0 || size > math.MaxInt {
			return tenon.Shape{}, fmt.Errorf("it has an axis of size %d", size)
		}
		sizes[i] = int(size)
	}
	shape := tenon.NewShape(dt, sizes...)
	return shape, shape.Err()
}

func (s *Store) externalData(place map[string]string, size int) (*mapped.File, []byte, error) {
	location := place["location"]
	file, err := s.externalFile(location)
	if err != nil {
		return nil, nil, fmt.Errorf("external data %q: %w", location, err)
	}
	offset, length := uint64(0), uint64(size)
	for key, into := range map[string]*uint64{"offset": &offset, "length": &length} {
		if text, ok := place[key]; ok {
			if *into, err = strconv.ParseUint(text, 10, 63); err != nil {
				return nil, nil, fmt.Errorf("external data %q: the %s is %q", location, key, text)
			}
		}
	}
	if offset+length > uint64(len(file.Bytes)) {
		return nil, nil, fmt.Errorf("external data %q: %w: it has %d bytes, and the tensor ends at %d",
			location, wire.ErrCutOff, len(file.Bytes), offset+length)
	}
	return file, file.Bytes[offset : offset+length], nil
}

func (s *Store) externalFile(location string) (*mapped.File, error) {
	if file, ok := s.external[location]; ok {
		return file, nil
	}
	if s.file == nil {
		return nil, errors.New("a model in memory has no folder; use Load")
	}
	path, err := locate(s.path, location)
	if err != nil {
		return nil, err
	}
	file, err := mapped.Open(path)
	if err != nil {
		return nil, err
	}
	if bytes.HasPrefix(file.Bytes, []byte(wire.LFSPrefix)) {
		file.Release()
		return nil, wire.ErrLFSPointer
	}
	s.external[location] = file
	return file, nil
}
