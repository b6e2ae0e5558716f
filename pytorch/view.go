package pytorch

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/tenon-ml/tenon"
)

const (
	mostAxes     = 64
	mostElements = 1 << 40

	// mostRepeated bounds a tensor that has more elements than its storage, as the result of expand does.
	mostRepeated = 1 << 24
)

// A storage is a run of bytes in the file, which several tensors may share.
type storage struct {
	dtype  tenon.DType
	bytes  int64
	offset int64
}

// A view is a tensor: elements of a storage, at strides.
type view struct {
	*storage
	dtype          tenon.DType
	first          int64
	sizes, strides []int
	count, span    int64 // its elements, and those from its first to its last
}

func widthOf(dtype tenon.DType) int64 { return int64(tenon.NewShape(dtype).Bytes()) }

// newView takes a storage, an offset, sizes and strides. Later versions add
// requires_grad, hooks, in version 3 a type, and perhaps flags.
func newView(version global, args tuple) (any, error) {
	s, hasStorage := at[*storage](args, 0)
	first, hasFirst := at[int64](args, 1)
	sizes, hasSizes := integers(args, 2)
	strides, hasStrides := integers(args, 3)
	if !hasStorage || !hasFirst || !hasSizes || !hasStrides || len(sizes) != len(strides) {
		return nil, fmt.Errorf("a tensor has invalid sizes or strides, or more than %d axes", mostAxes)
	}
	v := &view{storage: s, dtype: s.dtype, first: first, sizes: sizes, strides: strides}
	flagsAt := 6
	if version == tensorV3 {
		name, _ := at[global](args, 6)
		v.dtype, flagsAt = dtypes[name], 7
	}
	if flags, ok := at[*dict](args, flagsAt); ok && len(flags.items) > 0 {
		return nil, fmt.Errorf("a tensor is a conjugated or negated view: %w", errors.ErrUnsupported)
	}
	if v.dtype == 0 {
		return nil, errors.New("a tensor has no type")
	}
	return v, v.measure()
}

func integers(args tuple, i int) ([]int, bool) {
	values, ok := at[tuple](args, i)
	if !ok || len(values) > mostAxes {
		return nil, false
	}
	result := make([]int, len(values))
	for i, value := range values {
		n, ok := value.(int64)
		result[i] = int(n)
		if !ok || n < 0 || n > mostElements || int64(result[i]) != n {
			return nil, false
		}
	}
	return result, true
}

// measure counts in floats, which cannot overflow, and are exact within the limits.
func (v *view) measure() error {
	if slices.Contains(v.sizes, 0) {
		v.first = 0
		return nil
	}
	count, span := 1.0, 1.0
	for i, size := range v.sizes {
		count *= float64(size)
		span += float64(size-1) * float64(v.strides[i])
	}
	held := float64(v.bytes / widthOf(v.dtype))
	if v.first < 0 || float64(v.first)+span > held {
		return fmt.Errorf("a tensor of sizes %v reaches outside its storage", v.sizes)
	}
	if count > max(held, mostRepeated) {
		return fmt.Errorf("a tensor of sizes %v repeats its storage past the limit of %d elements",
			v.sizes, mostRepeated)
	}
	v.count, v.span = int64(count), int64(span)
	return nil
}

// storedOrder returns the axes from the outermost, and whether the elements then follow each other with no gaps.
func (v *view) storedOrder() (order []int, dense bool) {
	var long []int // an axis of one element has any stride, and keeps its place
	for axis, size := range v.sizes {
		order = append(order, axis)
		if size > 1 {
			long = append(long, axis)
		}
	}
	sorted := slices.Clone(long)
	slices.SortStableFunc(sorted, func(a, b int) int { return cmp.Compare(v.strides[b], v.strides[a]) })
	step := 1
	for i, axis := range slices.Backward(sorted) {
		if v.strides[axis] != step && v.count > 0 {
			return nil, false
		}
		order[long[i]] = axis
		step *= v.sizes[axis]
	}
	return order, true
}

// tensor calls release once file will be read no more.
func (v *view) tensor(file io.ReaderAt, release func()) (tenon.Tensor, error) {
	width := widthOf(v.dtype)
	data := io.NewSectionReader(file, v.offset+v.first*width, v.span*width)
	order, dense := v.storedOrder()
	if !dense {
		defer release()
		return v.gather(data)
	}
	sizes, back := make([]int, len(order)), make([]tenon.Axis, len(order))
	for i, axis := range order {
		sizes[i], back[axis] = v.sizes[axis], tenon.Axis(i)
	}
	t := tenon.FromReaderAt(data, tenon.NewShape(v.dtype, sizes...), release)
	if !slices.IsSorted(order) {
		t = t.Permute(back...)
	}
	return t, t.Err()
}

// gather reads now a tensor that has gaps or repeats.
func (v *view) gather(data *io.SectionReader) (tenon.Tensor, error) {
	stored := make([]byte, data.Size())
	if _, err := io.ReadFull(data, stored); err != nil {
		return tenon.Tensor{}, err
	}
	width := int(widthOf(v.dtype))
	packed := make([]byte, 0, int(v.count)*width)
	var walk func(axis, element int)
	walk = func(axis, element int) {
		if axis == len(v.sizes) {
			packed = append(packed, stored[element*width:][:width]...)
			return
		}
		for i := range v.sizes[axis] {
			walk(axis+1, element+i*v.strides[axis])
		}
	}
	walk(0, 0)
	t := tenon.FromBytes(packed, tenon.NewShape(v.dtype, v.sizes...), nil)
	return t, t.Err()
}
