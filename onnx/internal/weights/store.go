// Package weights makes tensors of a model's data, which stays in its files until it is needed.
package weights

import (
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/base/modelfile"
	"github.com/tenon-ml/tenon/onnx/internal/wire"
)

// Store is a model's file, and the files of external data that have been asked for.
type Store struct {
	path     string
	file     *modelfile.File // nil for a model in memory
	external map[string]*modelfile.File
}

// Open opens a model's file, and returns its [wire.Outline]. The zero Store
// serves a model that is in memory already, and has no external data.
func Open(path string) (*Store, []byte, error) {
	file, err := modelfile.Open(path)
	if err != nil {
		return nil, nil, err
	}
	outline, err := wire.Outline(file, file.Size())
	if err != nil {
		file.Release()
		return nil, nil, fmt.Errorf("%s: %w", path, err)
	}
	return &Store{path: path, file: file, external: map[string]*modelfile.File{}}, outline, nil
}

// Close leaves each file open for only as long as its tensors need it.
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

func (s *Store) tensor(t *wire.Tensor) (tenon.Tensor, error) {
	shape, err := shapeOf(t)
	if err != nil {
		return tenon.Tensor{}, err
	}
	if t.Sparse != nil {
		return s.dense(t.Sparse, shape)
	}
	if narrow := NarrowType(t.Type); narrow != nil {
		return s.widened(t, narrow, shape)
	}
	return s.stored(t, shape)
}

// stored returns a tensor's data as it lies in the file.
func (s *Store) stored(t *wire.Tensor, shape tenon.Shape) (tenon.Tensor, error) {
	switch {
	case t.External != nil:
		file, span, err := s.externalData(t.External, shape.Bytes())
		if err != nil {
			return tenon.Tensor{}, err
		}
		return fromFile(file, span, shape)
	case t.LeftOut != nil && s.file != nil:
		return fromFile(s.file, *t.LeftOut, shape)
	}
	data, err := t.Data(tenon.NewShape(shape.DType()).Bytes())
	if err == nil {
		err = checkLength(int64(len(data)), shape)
	}
	if err != nil {
		return tenon.Tensor{}, err
	}
	result := tenon.FromBytes(data, shape, nil)
	return result, result.Err()
}

func fromFile(file *modelfile.File, span wire.Span, shape tenon.Shape) (tenon.Tensor, error) {
	if err := checkLength(span.Length, shape); err != nil {
		return tenon.Tensor{}, err
	}
	file.Retain()
	result := tenon.FromReaderAt(io.NewSectionReader(file, span.Offset, span.Length), shape, file.Release)
	return result, result.Err()
}

func checkLength(length int64, shape tenon.Shape) error {
	if length != int64(shape.Bytes()) {
		return fmt.Errorf("%v takes %d bytes, but it has %d", shape, shape.Bytes(), length)
	}
	return nil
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

func (s *Store) externalData(place map[string]string, size int) (*modelfile.File, wire.Span, error) {
	location := place["location"]
	file, err := s.externalFile(location)
	if err != nil {
		return nil, wire.Span{}, fmt.Errorf("external data %q: %w", location, err)
	}
	offset, length := uint64(0), uint64(size)
	for key, into := range map[string]*uint64{"offset": &offset, "length": &length} {
		if text, ok := place[key]; ok {
			*into, err = strconv.ParseUint(text, 10, 63)
			if err != nil {
				return nil, wire.Span{}, fmt.Errorf("external data %q: the %s is %q", location, key, text)
			}
		}
	}
	if offset+length > uint64(file.Size()) {
		return nil, wire.Span{}, fmt.Errorf("external data %q: %w: it has %d bytes, and the tensor ends at %d",
			location, wire.ErrCutOff, file.Size(), offset+length)
	}
	return file, wire.Span{Offset: int64(offset), Length: int64(length)}, nil
}

func (s *Store) externalFile(location string) (*modelfile.File, error) {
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
	file, err := modelfile.Open(path)
	if err != nil {
		return nil, err
	}
	start := make([]byte, len(wire.LFSPrefix))
	_, _ = file.ReadAt(start, 0) // a shorter file is no pointer, and reading a tensor reports any other error
	if string(start) == wire.LFSPrefix {
		file.Release()
		return nil, wire.ErrLFSPointer
	}
	s.external[location] = file
	return file, nil
}
