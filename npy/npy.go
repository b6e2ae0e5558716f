// Package npy reads and writes NumPy's files: .npy for one array, and .npz for an archive of them.
//
//	x, err := npy.Load("x.npy")
//	err = npy.Save(ctx, "y.npy", x.Relu())
//
// It reads versions 1.0 to 3.0, in C or Fortran order and either byte order, compressed or not.
// The element types are bool, the integers, float16 to float64, complex64 and complex128. Any
// other (objects, strings, dates, records), and more than [tenon.MaxRank] axes, is an error that
// matches [errors.ErrUnsupported]; nothing is ever unpickled. A header takes at most 64 KiB, and an
// archive has at most 524,288 members. A file whose arrays would not fit in memory is a
// [tenon.ErrMemory] before any is read. Strings, which no tensor holds, have [LoadStrings] and [WriteStrings].
package npy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/base/atomicfile"
	"github.com/tenon-ml/tenon/internal/base/modelfile"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
)

// Load reads an .npy file.
func Load(path string) (tenon.Tensor, error) { return fromFile(path, readArray) }

// Read reads one array in the .npy format, and nothing past its end.
func Read(r io.Reader) (tenon.Tensor, error) { return readArray(r, unknownSize) }

// LoadShape returns the shape of the array in an .npy file, without reading its values.
func LoadShape(path string) (tenon.Shape, error) { return fromFile(path, readShape) }

// A reader takes something from an array of which size bytes are there.
type reader[T any] func(r io.Reader, size int64) (T, error)

const unknownSize = -1

func fromFile[T any](path string, read reader[T]) (result T, err error) {
	file, err := os.Open(path)
	if err != nil {
		return result, err
	}
	defer file.Close()
	stamp, err := modelfile.StampOf(file)
	if err != nil {
		return result, err
	}
	if size, isRegular := stamp.Size(); isRegular {
		result, err = read(file, size)
		err = cmp.Or(stamp.Check(file), err) // or a write meanwhile would give parts of two arrays
	} else {
		result, err = read(file, unknownSize)
	}
	if err != nil {
		var none T
		return none, fmt.Errorf("%s: %w", path, err)
	}
	return result, nil
}

func readCheckedHeader(r io.Reader, size int64) (header, error) {
	h, err := readHeader(r)
	if err != nil {
		return h, err
	}
	if h.characters > 0 {
		return h, fmt.Errorf("an array of type \"<U%d\", which is strings: %w", h.characters, errors.ErrUnsupported)
	}
	return h, h.checkFits(size)
}

func (h header) checkFits(size int64) error {
	if there := size - int64(h.length); size != unknownSize && there < int64(h.shape.Bytes()) {
		return fmt.Errorf("cut off: %v takes %d bytes, and only %d are there", h.shape, h.shape.Bytes(), there)
	}
	return nil
}

func readShape(r io.Reader, size int64) (tenon.Shape, error) {
	h, err := readCheckedHeader(r, size)
	return h.shape, err
}

func readArray(r io.Reader, size int64) (tenon.Tensor, error) {
	h, err := readCheckedHeader(r, size)
	if err != nil {
		return tenon.Tensor{}, err
	}
	return readData(r, h)
}

func readData(r io.Reader, h header) (tenon.Tensor, error) {
	data, err := memory.Allocate(h.shape.Bytes())
	if err != nil {
		return tenon.Tensor{}, err
	}
	if _, err := io.ReadFull(r, data); err != nil {
		return tenon.Tensor{}, cutOff(err, "data")
	}
	if h.bigEndian {
		swapBytes(data, h.shape.DType())
	}
	if h.fortran {
		t := tenon.FromBytes(data, h.shape.Permute(), nil).Permute()
		return t, t.Err()
	}
	t := tenon.FromBytes(data, h.shape, nil)
	return t, t.Err()
}

func swapBytes(data []byte, dt tenon.DType) {
	width := tenon.NewShape(dt).Bytes()
	if dt == tenon.C64 || dt == tenon.C128 {
		width /= 2
	}
	for number := range slices.Chunk(data, width) {
		slices.Reverse(number)
	}
}

// Save evaluates t and writes an .npy file, which appears whole or not at all.
// The names of axes are not stored.
func Save(ctx context.Context, path string, t tenon.Tensor) error {
	return atomicfile.Write(path, func(w io.Writer) error { return Write(ctx, w, t) })
}

// Write is [Save] to a stream.
func Write(ctx context.Context, w io.Writer, t tenon.Tensor) error {
	if err := t.Err(); err != nil {
		return err
	}
	header, err := formatHeader(t.Shape())
	if err != nil {
		return err
	}
	if err := tenon.Eval(ctx, t); err != nil {
		return err
	}
	data, err := tenon.Bytes(t)
	if err != nil {
		return err
	}
	if _, err := w.Write(header); err != nil {
		return err
	}
	_, err = w.Write(data)
	return err
}
