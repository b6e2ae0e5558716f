package safetensors

import (
	"fmt"
	"io"
	"io/fs"
	"slices"

	"github.com/tenon-ml/tenon"
)

// Stack joins tensors of one type and size along a new first axis, such as a layer's experts into the table for
// [tenon.Tensor.GroupedMatMul]. Unlike [tenon.Stack] it copies nothing: the result is read from the files when it is
// needed, as that of [File.Tensor] is.
func (f *File) Stack(names ...string) (tenon.Tensor, error) {
	if len(names) == 0 {
		return tenon.Tensor{}, fmt.Errorf("%s: no tensors to stack: %w", f.path, tenon.ErrValue)
	}
	parts := make(stack, len(names))
	for i, name := range names {
		s, ok := f.tensors[name]
		if !ok {
			return tenon.Tensor{}, fmt.Errorf("%s: no tensor %q", f.path, name)
		}
		parts[i] = s
		if first := parts[0]; s.DType != first.DType || !slices.Equal(s.Sizes, first.Sizes) {
			return tenon.Tensor{}, fmt.Errorf("%s: tensor %q is %s %v, unlike %q: %w",
				f.path, name, s.DType, s.Sizes, first.Name, tenon.ErrShape)
		}
	}
	whole := parts[0]
	whole.Sizes = append([]int{len(parts)}, whole.Sizes...)
	shape, err := whole.shape()
	if err != nil {
		return tenon.Tensor{}, fmt.Errorf("%s: tensor %q %w", f.path, whole.Name, err)
	}
	f.mutex.RLock()
	defer f.mutex.RUnlock()
	if f.closed {
		return tenon.Tensor{}, fmt.Errorf("%s: %w", f.path, fs.ErrClosed)
	}
	for _, s := range parts {
		s.file.Retain()
	}
	t := tenon.FromReaderAt(parts, shape, parts.release)
	return t, t.Err()
}

// A stack reads tensors of one length as if they lay end to end.
type stack []stored

func (parts stack) ReadAt(p []byte, offset int64) (done int, err error) {
	size := int64(parts[0].Bytes)
	for done < len(p) && err == nil {
		at := offset + int64(done)
		if at >= size*int64(len(parts)) {
			return done, io.EOF
		}
		part, within := parts[at/size], at%size
		wanted := p[done:][:min(int64(len(p)-done), size-within)]
		var n int
		n, err = part.file.ReadAt(wanted, part.offset+within)
		done += n
		if n == len(wanted) {
			err = nil
		}
	}
	return done, err
}

func (parts stack) release() {
	for _, s := range parts {
		s.file.Release()
	}
}
