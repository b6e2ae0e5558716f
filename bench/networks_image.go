package main

import "github.com/tenon-ml/tenon"

// invertedStage is blocks that widen the channels, convolve each, weigh them by their means, and narrow them again.
type invertedStage struct{ expansion, taps, out, blocks, stride int }

func (n *network) invertedBlocks(x value, stages []invertedStage, activate, gate func(value) value) value {
	for _, stage := range stages {
		for range stage.blocks {
			y := x
			if stage.expansion > 1 {
				y = activate(n.conv(x, ungrouped(stage.expansion*x.sizes[1], 1, 1)))
			}
			y = activate(n.conv(y, depthwise(y, stage.taps, stage.stride)))
			squeezed := activate(n.conv(n.meanOfPixels(y), ungrouped(x.sizes[1]/4, 1, 1)))
			y = n.times(y, gate(n.conv(squeezed, ungrouped(y.sizes[1], 1, 1))))
			y = n.conv(y, ungrouped(stage.out, 1, 1))
			if stage.stride == 1 && x.sizes[1] == stage.out {
				y = n.add(y, x)
			}
			x, stage.stride = y, 1
		}
	}
	return x
}

func efficientNetwork() *network {
	n, x := newNetwork(1, 3, 224, 224)
	x = n.invertedBlocks(n.silu(n.conv(x, ungrouped(32, 3, 2))), []invertedStage{
		{1, 3, 16, 1, 1}, {6, 3, 24, 2, 2}, {6, 5, 40, 2, 2}, {6, 3, 80, 3, 2},
		{6, 5, 112, 3, 1}, {6, 5, 192, 4, 2}, {6, 3, 320, 1, 1},
	}, n.silu, n.logistic)
	n.classify(n.silu(n.conv(x, ungrouped(1280, 1, 1))))
	return n
}

func smallMobileNetwork() *network {
	n, x := newNetwork(1, 3, 224, 224)
	x = n.invertedBlocks(n.hardSwish(n.conv(x, ungrouped(16, 3, 2))), []invertedStage{
		{1, 3, 16, 1, 2}, {4, 3, 24, 2, 2}, {5, 5, 40, 3, 2}, {3, 5, 48, 2, 1}, {6, 5, 96, 3, 2},
	}, n.hardSwish, n.hardSigmoid)
	n.classify(n.hardSwish(n.conv(x, ungrouped(576, 1, 1))))
	return n
}

func convNext() *network {
	n, x := newNetwork(1, 3, 224, 224)
	patches := func(x value, out, size int) value {
		return n.conv(x, convolution{out: out, taps: size, stride: size, dilation: 1, groups: 1})
	}
	x = n.perPixel(patches(x, 64, 4), n.pixelNorm)
	for stage, blocks := range []int{2, 2, 6, 2} {
		width := 64 << stage
		if stage > 0 {
			x = patches(n.perPixel(x, n.pixelNorm), width, 2)
		}
		for range blocks {
			x = n.add(x, n.perPixel(n.conv(x, depthwise(x, 7, 1)), func(y value) value {
				y = n.pixelLinear(n.pixelNorm(y), 4*width)
				y = n.apply(y, y.sizes, "Gelu(v%d)", tenon.Tensor.Gelu)
				return n.times(n.pixelLinear(y, width), n.learned(0.1, 0.5, width))
			}))
		}
	}
	n.classify(x)
	return n
}

func denseNetwork() *network {
	const growth = 32
	n, x := newNetwork(1, 3, 224, 224)
	x = n.halve(n.relu(n.conv(x, ungrouped(64, 7, 2))))
	for stage, layers := range []int{6, 12, 24, 16} {
		if stage > 0 {
			x = n.pool("AveragePool", n.conv(n.relu(n.batchNorm(x)), ungrouped(x.sizes[1]/2, 1, 1)), 2, 2)
		}
		features := []value{x}
		for range layers {
			y := n.relu(n.conv(n.relu(n.batchNorm(x)), ungrouped(4*growth, 1, 1)))
			features = append(features, n.conv(y, ungrouped(growth, 3, 1)))
			x = n.concat(features...)
		}
	}
	n.classify(n.relu(n.batchNorm(x)))
	return n
}

func uNetwork() *network {
	n, x := newNetwork(1, 3, 192, 192)
	twice := func(x value, out int) value {
		return n.relu(n.conv(n.relu(n.conv(x, ungrouped(out, 3, 1))), ungrouped(out, 3, 1)))
	}
	var level func(x value, width int) value
	level = func(x value, width int) value {
		x = twice(x, width)
		if width == 256 {
			return x
		}
		below := level(n.pool("MaxPool", x, 2, 2), 2*width)
		return twice(n.concat(x, n.conv(below, convolution{width, 2, 2, 1, 1, true})), width)
	}
	n.conv(level(x, 16), ungrouped(2, 1, 1))
	return n
}

// superResolution enlarges four times, and adds what it makes to the plain enlargement.
func superResolution() *network {
	const width = 48
	n, image := newNetwork(1, 3, 64, 80)
	x := n.conv(image, ungrouped(width, 5, 1))
	for range 4 {
		x = n.add(x, n.conv(n.relu(n.conv(x, ungrouped(width, 3, 1))), ungrouped(width, 3, 1)))
	}
	x = n.relu(n.pixelShuffle(n.conv(x, ungrouped(4*width, 3, 1)), 2))
	n.add(n.pixelShuffle(n.conv(x, ungrouped(4*3, 3, 1)), 2), n.enlarge(image, 4, tenon.Linear))
	return n
}

func detector() *network {
	n, x := newNetwork(1, 3, 416, 416)
	layer := func(x value, out, taps, stride int) value { return n.silu(n.conv(x, ungrouped(out, taps, stride))) }
	crossStage := func(x value, out, blocks int) value {
		x = layer(x, out, 1, 1)
		parts := []value{n.channels(x, 0, out/2), n.channels(x, out/2, out)}
		for range blocks {
			last := parts[len(parts)-1]
			parts = append(parts, n.add(last, layer(layer(last, out/2, 3, 1), out/2, 3, 1)))
		}
		return layer(n.concat(parts...), out, 1, 1)
	}
	x = crossStage(layer(layer(x, 16, 3, 2), 32, 3, 2), 32, 1)
	fine := crossStage(layer(x, 64, 3, 2), 64, 2)
	middle := crossStage(layer(fine, 128, 3, 2), 128, 2)
	pyramid := []value{layer(crossStage(layer(middle, 256, 3, 2), 256, 1), 128, 1, 1)}
	for i := range 3 {
		pyramid = append(pyramid, n.pool("MaxPool", pyramid[i], 5, 1))
	}
	coarse := layer(n.concat(pyramid...), 256, 1, 1)
	middle = crossStage(n.concat(n.enlarge(coarse, 2, tenon.Nearest), middle), 128, 1)
	fine = crossStage(n.concat(n.enlarge(middle, 2, tenon.Nearest), fine), 64, 1)
	middle = crossStage(n.concat(layer(fine, 64, 3, 2), middle), 128, 1)
	coarse = crossStage(n.concat(layer(middle, 128, 3, 2), coarse), 256, 1)

	var scores []value
	for _, x := range []value{fine, middle, coarse} {
		x = n.conv(layer(layer(x, 80, 3, 1), 80, 3, 1), ungrouped(84, 1, 1))
		sizes := []int{1, 84, x.sizes[2] * x.sizes[3]}
		scores = append(scores, n.reshaped(x, sizes))
	}
	n.logistic(n.joined(2, scores...))
	return n
}
