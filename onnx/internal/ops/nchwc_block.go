package ops

import (
	"errors"
	"math"
	"slices"

	"github.com/tenon-ml/tenon"
)

// A block of channels is one vector of the processor that optimised the model.
const narrowBlock, wideBlock = 8, 16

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
	for _, block := range []int{narrowBlock, wideBlock} {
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
	case b.ruledOut[narrowBlock] && b.ruledOut[wideBlock]:
		fail("%w: NCHWc operators whose blocks have neither 8 nor 16 channels", errors.ErrUnsupported)
	case b.ruledOut[narrowBlock]:
		b.size = wideBlock
	case b.ruledOut[wideBlock] || len(b.kernels) == 0: // without kernels, any size gives the same
		b.size = narrowBlock
	default:
		b.size = blockByWeights(b.kernels)
	}
	b.images, b.kernels = nil, nil
}

const (
	mostWeighed = 1 << 22 // elements of kernels that a load reads
	clearFactor = 3       // by which one spread must exceed the other, and what chance gives, to count as a vote
	leastVotes  = 4
	leastOdds   = 10 // of the votes for a size to those against it
)

// blockByWeights relies on output channels that differ in magnitude, as training and batch norms make them.
func blockByWeights(kernels []tensor) int {
	slices.SortStableFunc(kernels, func(a, b tensor) int { return a.Shape().Count() - b.Shape().Count() })
	votes, weighed := map[int]int{}, 0
	for _, kernel := range kernels {
		count := kernel.Shape().Count()
		if count == 0 || weighed > mostWeighed {
			continue
		}
		weighed += count
		for channels := range slices.Chunk(must(tenon.Data[float32](kernel)), count/kernel.Size(0)*wideBlock) {
			votes[vote(channels)]++
		}
	}
	switch narrow, wide := votes[narrowBlock], votes[wideBlock]; {
	case narrow >= max(leastVotes, leastOdds*wide):
		return narrowBlock
	case wide < max(leastVotes, leastOdds*narrow):
		fail("%w: NCHWc operators, which ONNX Runtime wrote for one processor's vectors without saying their width; "+
			"save the model at ORT_ENABLE_EXTENDED", errors.ErrUnsupported)
	}
	return wideBlock
}

// vote takes the weights of 16 output channels as rows of 8, and returns the size that they show, or 0.
// With wide blocks the even and the odd rows belong to different channels, and with narrow ones the two halves do.
// The other cut divides each channel's own weights.
func vote(channels []float32) int {
	rows := len(channels) / narrowBlock
	byHalf := spreadAcross(channels, func(row int) int { return 2 * row / rows })
	byParity := spreadAcross(channels, func(row int) int { return row % 2 })
	chance := math.Sqrt(2 / float64(rows)) // about the spread of normal weights that are all alike
	switch {
	case byHalf > clearFactor*max(byParity, chance):
		return narrowBlock
	case byParity > clearFactor*max(byHalf, chance):
		return wideBlock
	}
	return 0
}

// spreadAcross measures how unlike the two sides of a cut are, as the deviation between lanes of the logarithm of their
// ratio. What all lanes share is left out, since that comes from the input channels.
func spreadAcross(channels []float32, side func(row int) int) float64 {
	var magnitudes [narrowBlock][2]float64
	for i, weight := range channels {
		magnitudes[i%narrowBlock][side(i/narrowBlock)] += math.Abs(float64(weight))
	}
	var sum, squares float64
	for _, lane := range magnitudes {
		// This is close to the logarithm, and stays finite for a channel of zeros.
		contrast := 2 * (lane[0] - lane[1]) / (lane[0] + lane[1] + math.SmallestNonzeroFloat32)
		sum += contrast
		squares += contrast * contrast
	}
	return math.Sqrt(max(squares-sum*sum/narrowBlock, 0) / narrowBlock)
}
