package safetensors

import (
	"cmp"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/base/atomicfile"
	"github.com/tenon-ml/tenon/internal/statedict"
)

// SaveOptions adjust [Save]. The zero value is ready to use.
type SaveOptions struct {
	// Metadata is stored in the header, for [File.Metadata].
	Metadata map[string]string
}

// Save evaluates the tensors of a tree, such as a struct or a map[string]tenon.Tensor, and writes
// them. The names of axes are not stored. The file appears whole or not at all, and tensors
// from an earlier file at path keep their values.
func Save(ctx context.Context, path string, tree any, opts SaveOptions) error {
	if err := save(ctx, path, tree, opts.Metadata); err != nil {
		return fmt.Errorf("save %s: %w", path, err)
	}
	return nil
}

func save(ctx context.Context, path string, tree any, metadata map[string]string) error {
	if _, err := tenon.Leaves(tree); err != nil {
		return err
	}
	var leaves savedLeaves
	if err := statedict.Each(tree, leaves.add); err != nil {
		return err
	}
	// With the widest elements first, every tensor is aligned and none needs padding.
	slices.SortFunc(leaves, func(a, b savedLeaf) int {
		return cmp.Or(cmp.Compare(storedTypes[b.dtype].bits, storedTypes[a.dtype].bits), cmp.Compare(a.name, b.name))
	})
	header, err := leaves.header(metadata)
	if err != nil {
		return err
	}
	return atomicfile.Write(path, func(w io.Writer) error {
		if _, err := w.Write(header); err != nil {
			return err
		}
		for _, leaf := range leaves {
			if err := leaf.write(ctx, w); err != nil {
				return err
			}
		}
		return ctx.Err()
	})
}

type savedLeaf struct {
	name, dtype string
	tensor      tenon.Tensor
}

func (leaf savedLeaf) write(ctx context.Context, w io.Writer) error {
	if err := cmp.Or(ctx.Err(), tenon.Eval(ctx, leaf.tensor)); err != nil {
		return err
	}
	data, err := tenon.Bytes(leaf.tensor)
	if err == nil {
		_, err = w.Write(data)
	}
	return err
}

type savedLeaves []savedLeaf

func (s *savedLeaves) add(name string, t tenon.Tensor) error {
	if t.Err() != nil {
		return fmt.Errorf("tensor %q: %w", name, t.Err())
	}
	dtype := storedName(t.DType())
	if dtype == "" {
		return fmt.Errorf("tensor %q: the format has no type %v: %w", name, t.DType(), errors.ErrUnsupported)
	}
	*s = append(*s, savedLeaf{name, dtype, t})
	return nil
}

// header returns all that comes before the data.
func (s savedLeaves) header(metadata map[string]string) ([]byte, error) {
	fields := map[string]any{}
	if len(metadata) > 0 {
		fields[metadataKey] = metadata
	}
	for key, value := range metadata {
		if !utf8.ValidString(key) || !utf8.ValidString(value) {
			return nil, fmt.Errorf("the metadata under %q is not UTF-8", key)
		}
	}
	var offset count
	for _, leaf := range s {
		switch {
		case leaf.name == metadataKey || !utf8.ValidString(leaf.name):
			return nil, errors.New("a tensor cannot be named " + strconv.Quote(leaf.name))
		case fields[leaf.name] != nil:
			return nil, errors.New("two tensors are named " + strconv.Quote(leaf.name))
		}
		shape := leaf.tensor.Shape()
		r := record{DType: leaf.dtype, Shape: []count{}, Offsets: []count{offset, offset + count(shape.Bytes())}}
		for _, size := range shape.Sizes() {
			r.Shape = append(r.Shape, count(size))
		}
		fields[leaf.name], offset = r, r.Offsets[1]
	}
	text, err := json.Marshal(fields)
	if err != nil {
		return nil, err
	}
	for len(text)%lengthBytes != 0 {
		text = append(text, ' ')
	}
	if len(text) > largestHeader {
		return nil, fmt.Errorf("the header would take %d bytes, and the limit is %d", len(text), largestHeader)
	}
	return append(binary.LittleEndian.AppendUint64(nil, uint64(len(text))), text...), nil
}
