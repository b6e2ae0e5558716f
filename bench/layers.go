package main

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/bench/internal/wire"
)

// A network is a program over one input, written for Tenon and as ONNX at once.
type network struct {
	input     []int
	constants []filler
	steps     []func(values, constants []tenon.Tensor) tenon.Tensor
	onnx      strings.Builder
	flops     float64
}

// A value is the network's input, which is number 0, or the result of a step.
type value struct {
	number int
	sizes  []int // batch, channels, spatial...
}

func newNetwork(sizes ...int) (*network, value) {
	n := &network{input: sizes}
	n.onnx.WriteString("v0 = Identity(x0)\n")
	return n, value{0, sizes}
}

func (n *network) step(sizes []int, onnx string, step func(values, constants []tenon.Tensor) tenon.Tensor) value {
	n.steps = append(n.steps, step)
	fmt.Fprintf(&n.onnx, "v%d = %s\n", len(n.steps), onnx)
	return value{len(n.steps), sizes}
}

// A convolution is the same along each spatial axis, and padded by half its reach unless its windows lie side by side.
type convolution struct {
	out, taps, stride, dilation, groups int
	transposed                          bool
}

func ungrouped(out, taps, stride int) convolution { return convolution{out, taps, stride, 1, 1, false} }

func (n *network) conv(x value, c convolution) value {
	spatial, in, reach := len(x.sizes)-2, x.sizes[1], (c.taps-1)*c.dilation
	each := func(v int) []int { return slices.Repeat([]int{v}, spatial) }
	op, padding, kernel := "Conv", reach/2, append([]int{c.out, in / c.groups}, each(c.taps)...)
	if c.taps == c.stride {
		padding = 0
	}
	o := tenon.ConvOptions{Stride: each(c.stride), Dilation: each(c.dilation), Padding: each(padding), Groups: c.groups}
	length := func(size int) int { return (size+2*padding-reach-1)/c.stride + 1 }
	if c.transposed {
		op, padding, kernel[0], kernel[1] = "ConvTranspose", max(reach+1-c.stride, 0)/2, in, c.out/c.groups
		o.Stride, o.InputDilation, o.Padding, o.Reverse = nil, o.Stride, each(reach-padding), []bool{true}
		length = func(size int) int { return (size-1)*c.stride + reach + 1 - 2*padding }
	}
	sizes := []int{x.sizes[0], c.out}
	for _, size := range x.sizes[2:] {
		sizes = append(sizes, length(size))
	}
	weights := len(n.constants)
	deviation := math.Sqrt(float64(c.out) / float64(wire.Count(kernel)))
	n.constants = append(n.constants, scaled(deviation, 0, kernel...), scaled(0.1, 0, c.out))
	n.flops += 2 * float64(wire.Count(kernel)) * float64(sizes[0]*min(wire.Count(sizes[2:]), wire.Count(x.sizes[2:])))
	onnx := fmt.Sprintf("%s<strides=%s, dilations=%s, pads=%s, group=%d>(v%d, c%d, c%d)",
		op, list(each(c.stride)), list(each(c.dilation)), list(slices.Repeat(each(padding), 2)), c.groups,
		x.number, weights, weights+1)
	return n.step(sizes, onnx, func(v, constants []tenon.Tensor) tenon.Tensor {
		w := constants[weights]
		if c.transposed {
			w = w.Reshape(c.groups, in/c.groups, c.out/c.groups, -1).SwapAxes(1, 2)
			w = w.Reshape(append([]int{c.out, in / c.groups}, each(c.taps)...)...)
		}
		return v[x.number].Conv(w, o).Add(constants[weights+1].Reshape(append([]int{c.out}, each(1)...)...))
	})
}

func (n *network) relu(x value) value {
	return n.step(x.sizes, fmt.Sprintf("Relu(v%d)", x.number), func(v, _ []tenon.Tensor) tenon.Tensor {
		return v[x.number].Relu()
	})
}

func (n *network) add(x, y value) value {
	return n.step(x.sizes, fmt.Sprintf("Add(v%d, v%d)", x.number, y.number), func(v, _ []tenon.Tensor) tenon.Tensor {
		return v[x.number].Add(v[y.number])
	})
}

// halve is a ResNet's pool.
func (n *network) halve(x value) value { return n.pool("MaxPool", x, 3, 2) }

// classify averages an image's pixels, and scores a thousand classes.
func (n *network) classify(x value) {
	n.conv(n.meanOfPixels(x), ungrouped(1000, 1, 1))
}

// workload returns the last step's result.
func (n *network) workload(name string) workload {
	return workload{
		name: name, inputs: []filler{normal(n.input...)}, constants: n.constants, flops: n.flops,
		onnx: fmt.Sprintf("%sy = Identity(v%d)", &n.onnx, len(n.steps)),
		load: compiled(func(x, constants []tenon.Tensor) tenon.Tensor {
			values := []tenon.Tensor{x[0]}
			for _, step := range n.steps {
				values = append(values, step(values, constants))
			}
			return values[len(n.steps)]
		}),
	}
}

func list(values []int) string { return strings.ReplaceAll(fmt.Sprint(values), " ", ", ") }
