package gguf

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"math/bits"
	"slices"

	"github.com/tenon-ml/tenon/internal/base/modelfile"
)

// The limits that the package's comment states.
const (
	maxTensors     = 1 << 16
	maxKeys        = 1 << 16
	maxAxes        = 4
	maxArrayValues = 1 << 24
	maxHeaderBytes = 256 << 20
)

const (
	magic            = "GGUF"
	defaultAlignment = 32

	// maxValues leaves room to count the bytes of a tensor of any type in an int.
	maxValues = math.MaxInt >> 4
)

type contents struct {
	metadata map[string]any
	tensors  map[string]*stored
}

// stored is a tensor and where its bytes are.
type stored struct {
	Entry
	load    loader
	offset  uint64 // from the start of the tensors' data
	start   int64  // from that of the file
	file    *modelfile.File
	unknown bool // its type, and so its size
}

func parse(file io.ReaderAt, size int64) (c contents, err error) {
	r := &reader{file: bufio.NewReaderSize(io.NewSectionReader(file, 0, size), bufferBytes), size: uint64(size)}
	if err := r.signature(); err != nil {
		return c, err
	}
	tensorCount, keyCount := read[uint64](r), read[uint64](r)
	if tensorCount > maxTensors || keyCount > maxKeys {
		return c, fmt.Errorf("%d tensors and %d metadata keys, and the limits are %d and %d",
			tensorCount, keyCount, maxTensors, maxKeys)
	}
	c.metadata, err = readNamed(r, "metadata key", keyCount, func(string) any { return r.value() })
	if err != nil {
		return c, err
	}
	c.tensors, err = readNamed(r, "tensor", tensorCount, r.tensor)
	if err != nil {
		return c, err
	}
	return c, c.locateTensors(r.size, r.offset)
}

func (r *reader) signature() error {
	const lfsPrefix = "version https://git-lfs"
	start, err := r.file.Peek(int(min(r.size, uint64(len(lfsPrefix)))))
	switch {
	case err != nil:
		return err
	case string(start) == lfsPrefix:
		return errors.New("a Git LFS pointer, not the file itself; run git lfs pull")
	case r.size == 0:
		return errors.New("the file is empty")
	case !bytes.HasPrefix(start, []byte(magic)):
		return fmt.Errorf("not a GGUF file: it starts with %q", start[:min(len(start), 16)])
	}
	r.take(uint64(len(magic)))
	switch version := read[uint32](r); {
	case r.err != nil, version == 2, version == 3:
		return r.err
	case bits.ReverseBytes32(version) == 3:
		return fmt.Errorf("big-endian GGUF: %w", errors.ErrUnsupported)
	default:
		return fmt.Errorf("GGUF version %d: %w", version, errors.ErrUnsupported)
	}
}

// readNamed reads count items, each after its name.
func readNamed[T any](r *reader, noun string, count uint64, readItem func(name string) T) (map[string]T, error) {
	items := map[string]T{}
	for range count {
		name := r.string()
		if r.err != nil {
			break
		}
		if _, taken := items[name]; taken {
			return nil, fmt.Errorf("%s %.200q is listed twice", noun, name)
		}
		items[name] = readItem(name)
		if r.err != nil {
			return nil, fmt.Errorf("%s %.200q: %w", noun, name, r.err)
		}
	}
	return items, r.err
}

func (r *reader) tensor(name string) *stored {
	rank := read[uint32](r)
	if rank > maxAxes {
		r.fail("%d axes, and the limit is %d", rank, maxAxes)
		return nil
	}
	sizes := make([]int, rank)
	values, bound, rowLen := uint64(1), uint64(1), uint64(1)
	for i := range sizes {
		size := read[uint64](r)
		if size > maxValues/bound {
			r.fail("too many values, with an axis of size %d", size)
			return nil
		}
		if i == 0 {
			rowLen = size
		}
		sizes[len(sizes)-1-i], values, bound = int(size), values*size, bound*max(size, 1)
	}
	code, offset := read[uint32](r), read[uint64](r)
	t, known := tensorTypes[code]
	if !known {
		return &stored{Entry: Entry{name, fmt.Sprint("TYPE_", code), sizes, 0}, offset: offset, unknown: true}
	}
	if rowLen%t.blockLen != 0 {
		r.fail("rows of %d values are not whole %s blocks of %d", rowLen, t.name, t.blockLen)
	}
	entry := Entry{name, t.name, sizes, int(values / t.blockLen * t.blockBytes)}
	return &stored{Entry: entry, load: t.load, offset: offset}
}

// locateTensors finds each tensor's bytes, which start at the first aligned offset from headerLen.
func (c contents) locateTensors(fileLen, headerLen uint64) error {
	alignment := uint64(defaultAlignment)
	if value, present := c.metadata["general.alignment"]; present {
		stated, _ := value.(uint32)
		if bits.OnesCount32(stated) != 1 {
			return errors.New("general.alignment is not a uint32 and a power of two")
		}
		alignment = uint64(stated)
	}
	dataStart := min((headerLen+alignment-1)/alignment*alignment, fileLen)
	dataLen := fileLen - dataStart
	byPlace := func(a, b *stored) int { return cmp.Or(cmp.Compare(a.offset, b.offset), cmp.Compare(a.Bytes, b.Bytes)) }
	var end uint64
	inOrder := slices.SortedFunc(maps.Values(c.tensors), byPlace)
	for i, s := range inOrder {
		switch {
		case s.offset%alignment != 0:
			return fmt.Errorf("tensor %.200q: offset %d is not a multiple of %d", s.Name, s.offset, alignment)
		case s.offset < end:
			return fmt.Errorf("tensor %.200q overlaps the one before it", s.Name)
		case s.offset > dataLen || uint64(s.Bytes) > dataLen-s.offset:
			return fmt.Errorf("cut off: tensor %.200q needs %d bytes at offset %d of the data, which has %d",
				s.Name, s.Bytes, s.offset, dataLen)
		}
		if s.unknown {
			next := dataLen
			if i+1 < len(inOrder) {
				next = min(inOrder[i+1].offset, dataLen)
			}
			s.Bytes = int(min(next-s.offset, math.MaxInt))
		}
		end = s.offset + uint64(s.Bytes)
		s.start = int64(dataStart + s.offset)
	}
	return nil
}
