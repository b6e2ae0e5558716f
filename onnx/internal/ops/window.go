package ops

import (
	"slices"

	"github.com/tenon-ml/tenon"
)

// window is how a kernel moves over the spatial axes. As read from a node, any list may be absent.
type window struct {
	sizes, strides, dilations []int
	before, after             []int
	autoPad                   string
}

func readWindow(a *attributes) window {
	w := window{sizes: a.ints("kernel_shape"), strides: a.ints("strides"), dilations: a.ints("dilations")}
	pads := a.ints("pads")
	w.before, w.after = pads[:len(pads)/2], pads[len(pads)/2:]
	w.autoPad = a.choice("auto_pad", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER", "")
	if slices.Min(slices.Concat(w.sizes, w.strides, w.dilations, []int{1})) < 1 {
		fail("the kernel %v, strides %v and dilations %v must be positive", w.sizes, w.strides, w.dilations)
	}
	return w
}

// perAxis returns a copy of a list of n values, or n defaults.
func perAxis(name string, list []int, n, otherwise int) []int {
	if len(list) == 0 {
		return slices.Repeat([]int{otherwise}, n)
	}
	if len(list) != n {
		fail("%s needs %d values, not %v", name, n, list)
	}
	return slices.Clone(list)
}

// complete gives every list a value for each axis of a kernel.
func (w window) complete(kernel []int) window {
	if w.sizes != nil && !slices.Equal(w.sizes, kernel) {
		fail("kernel_shape is %v, but the kernel's is %v", w.sizes, kernel)
	}
	if w.autoPad == "VALID" {
		w.before, w.after = nil, nil
	}
	n := len(kernel)
	return window{
		kernel, perAxis("strides", w.strides, n, 1), perAxis("dilations", w.dilations, n, 1),
		perAxis("pads", w.before, n, 0), perAxis("pads", w.after, n, 0), w.autoPad,
	}
}

// over is complete, with automatic padding worked out for an input's spatial sizes.
func (w window) over(spatial []tenon.Size, kernel []int) window {
	if len(spatial) != len(kernel) {
		fail("the input has spatial sizes %v, and the kernel %v", spatial, kernel)
	}
	w = w.complete(kernel)
	if w.padsToSame() {
		for i, size := range spatial {
			w.spread(i, max(w.samePadding(i, size), 0), w.autoPad == "SAME_UPPER")
		}
	}
	return w
}

// overPool is over for a pool. With a stride longer than the kernel, ONNX's formula for a pool's
// padding can be negative. That removes elements, and ONNX Runtime rounds the first end's share towards 0.
func (w window) overPool(spatial []tenon.Size) window {
	w = w.over(spatial, w.sizes)
	if !w.padsToSame() {
		return w
	}
	for i, size := range spatial {
		total := w.samePadding(i, size)
		if total >= 0 {
			continue
		}
		w.before[i] = total / 2
		if w.autoPad == "SAME_LOWER" {
			w.before[i] = (total + 1) / 2
		}
		w.after[i] = total - w.before[i]
	}
	return w
}

// samePadding is what the two ends of an axis need for the kernel to take size/stride places, rounded up.
// It fixes only the size's remainder by the stride.
func (w window) samePadding(i int, size tenon.Size) int {
	stride := tenon.FixedSize(w.strides[i])
	return ceilQuotient(size, stride).Mul(stride).Sub(size).Int() - w.strides[i] + w.reach(i)
}

func (w window) padsToSame() bool { return w.autoPad == "SAME_UPPER" || w.autoPad == "SAME_LOWER" }

// spread shares padding between the ends of an axis.
func (w window) spread(i, total int, oddAfter bool) {
	w.before[i], w.after[i] = total>>1, total-total>>1
	if !oddAfter {
		w.before[i], w.after[i] = w.after[i], w.before[i]
	}
}

// reach is how many elements the kernel spans.
func (w window) reach(i int) int { return (w.sizes[i]-1)*w.dilations[i] + 1 }

// places is how many positions the kernel takes along an axis.
func (w window) places(i, size int) int {
	return (size+w.before[i]+w.after[i]-w.reach(i))/w.strides[i] + 1
}

// coordinates returns, as {kernel, place}, which element along an axis each one of the kernel meets.
func (w window) coordinates(i, size int) tensor {
	starts := line(iota64(w.places(i, size)), float64(w.strides[i]), float64(-w.before[i]))
	return iota64(w.sizes[i]).MulScalar(float64(w.dilations[i])).Unsqueeze(1).Add(starts)
}

// grid is coordinates, to broadcast against the kernel's axes followed by the places' axes.
func (w window) grid(i, size int) tensor {
	n := len(w.sizes)
	sizes := slices.Repeat([]int{1}, 2*n)
	sizes[i], sizes[n+i] = w.sizes[i], w.places(i, size)
	return w.coordinates(i, size).Reshape(sizes...)
}
