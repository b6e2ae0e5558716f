package ops

import (
	"errors"
	"slices"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/onnx/internal/nchwc"
)

// channelBlocks finds the size of a block, which the file does not state.
type channelBlocks struct {
	size     int // once it is found
	images   map[valueID]bool
	kernels  []tensor
	ruledOut map[int]bool
}

func newChannelBlocks() *channelBlocks {
	return &channelBlocks{images: map[valueID]bool{}, ruledOut: map[int]bool{}}
}

// require rules out the sizes with which ONNX Runtime would not have written what the file has.
func (b *channelBlocks) require(fits func(block int) bool) {
	for _, block := range []int{nchwc.Narrow, nchwc.Wide} {
		b.ruledOut[block] = b.ruledOut[block] || !fits(block)
	}
}

// addKernel takes a convolution's. Only one with fewer inputs than a block reads an image that is not blocked.
func (b *channelBlocks) addKernel(kernel tensor, readsBlocks, isGrouped bool) {
	outputs, inputs := kernel.Size(0), kernel.Size(1)
	b.kernels = append(b.kernels, kernel)
	b.require(func(block int) bool {
		if !readsBlocks {
			return outputs%block == 0 && inputs < block
		}
		return outputs%block == 0 && (inputs%block == 0 || isGrouped && inputs == 1)
	})
}

// find sets the size, from the shapes if they allow only one, and otherwise from the weights.
func (b *channelBlocks) find() {
	switch {
	case b.ruledOut[nchwc.Narrow] && b.ruledOut[nchwc.Wide]:
		fail("%w: NCHWc operators whose blocks have neither 8 nor 16 channels", errors.ErrUnsupported)
	case b.ruledOut[nchwc.Narrow]:
		b.size = nchwc.Wide
	case b.ruledOut[nchwc.Wide] || len(b.kernels) == 0: // without kernels, any size gives the same
		b.size = nchwc.Narrow
	default:
		b.size = blockByWeights(b.kernels)
	}
	b.images, b.kernels = nil, nil
}

const mostWeighed = 1 << 22 // elements of kernels that a load reads

func blockByWeights(kernels []tensor) int {
	slices.SortStableFunc(kernels, func(a, b tensor) int { return a.Shape().Count() - b.Shape().Count() })
	var poll nchwc.Poll
	weighed := 0
	for _, kernel := range kernels {
		count := kernel.Shape().Count()
		if count == 0 || weighed > mostWeighed {
			continue
		}
		weighed += count
		poll.Add(must(tenon.Data[float32](kernel)), kernel.Size(0))
	}
	if poll.Block() == 0 {
		fail("%w: NCHWc operators, which ONNX Runtime wrote for one processor's vectors without saying their width; "+
			"save the model at ORT_ENABLE_EXTENDED", errors.ErrUnsupported)
	}
	return poll.Block()
}
