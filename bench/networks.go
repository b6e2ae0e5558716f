package main

// networks are whole convolutional networks with random weights.
func networks() []workload {
	return []workload{
		residualNetwork(64, 1).workload("like-resnet50"),
		residualNetwork(128, 32).workload("like-resnext50"),
		mobileNetwork().workload("like-mobilenet-v2"),
		smallMobileNetwork().workload("like-mobilenet-v3"),
		efficientNetwork().workload("like-efficientnet"),
		convNext().workload("like-convnext"),
		denseNetwork().workload("like-densenet"),
		uNetwork().workload("like-unet"),
		superResolution().workload("like-edsr"),
		detector().workload("like-yolo"),
		vocoder().workload("like-hifi-gan"),
		speechEncoder().workload("like-quartznet"),
		oddNetwork().workload("odd-widths"),
	}
}

func residualNetwork(width, groups int) *network {
	n, x := newNetwork(1, 3, 224, 224)
	x = n.halve(n.relu(n.conv(x, ungrouped(64, 7, 2))))
	for stage, blocks := range []int{3, 4, 6, 3} {
		for block := range blocks {
			stride, shortcut := 1, x
			if block == 0 {
				stride = min(stage+1, 2)
				shortcut = n.conv(x, ungrouped(256<<stage, 1, stride))
			}
			y := n.relu(n.conv(x, ungrouped(width<<stage, 1, 1)))
			y = n.relu(n.conv(y, convolution{width << stage, 3, stride, 1, groups, false}))
			x = n.relu(n.add(n.conv(y, ungrouped(256<<stage, 1, 1)), shortcut))
		}
	}
	n.classify(x)
	return n
}

func depthwise(x value, taps, stride int) convolution {
	return convolution{x.sizes[1], taps, stride, 1, x.sizes[1], false}
}

func mobileNetwork() *network {
	n, x := newNetwork(1, 3, 224, 224)
	x = n.relu(n.conv(x, ungrouped(32, 3, 2)))
	x = n.conv(n.relu(n.conv(x, depthwise(x, 3, 1))), ungrouped(16, 1, 1))
	stages := []struct{ out, blocks, stride int }{
		{24, 2, 2}, {32, 3, 2}, {64, 4, 2}, {96, 3, 1}, {160, 3, 2}, {320, 1, 1},
	}
	for _, stage := range stages {
		for block := range stage.blocks {
			y := n.relu(n.conv(x, ungrouped(6*x.sizes[1], 1, 1)))
			y = n.conv(n.relu(n.conv(y, depthwise(y, 3, stage.stride))), ungrouped(stage.out, 1, 1))
			if block > 0 {
				y = n.add(y, x)
			}
			x, stage.stride = y, 1
		}
	}
	n.classify(n.relu(n.conv(x, ungrouped(1280, 1, 1))))
	return n
}

func vocoder() *network {
	n, x := newNetwork(1, 80, 64)
	x = n.conv(x, ungrouped(256, 7, 1))
	for _, stride := range []int{8, 8, 4} {
		x = n.conv(n.relu(x), convolution{x.sizes[1] / 2, 2 * stride, stride, 1, 1, true})
		for _, taps := range []int{3, 5, 7} {
			for _, dilation := range []int{1, taps} {
				x = n.add(x, n.conv(n.relu(x), convolution{x.sizes[1], taps, 1, dilation, 1, false}))
			}
		}
	}
	n.conv(n.relu(x), ungrouped(1, 7, 1))
	return n
}

func speechEncoder() *network {
	n, x := newNetwork(1, 64, 1000)
	x = n.relu(n.conv(n.conv(x, depthwise(x, 11, 2)), ungrouped(256, 1, 1)))
	for _, taps := range []int{11, 13, 17, 21, 25, 31} {
		y := n.relu(n.conv(n.conv(x, depthwise(x, taps, 1)), ungrouped(256, 1, 1)))
		x = n.relu(n.add(x, n.conv(n.conv(y, depthwise(y, taps, 1)), ungrouped(256, 1, 1))))
	}
	n.conv(x, ungrouped(29, 1, 1))
	return n
}

func oddNetwork() *network {
	n, x := newNetwork(2, 3, 101, 75)
	for _, width := range []int{21, 45, 91, 183} {
		x = n.relu(n.conv(x, ungrouped(width, 3, min(x.sizes[1]/21+1, 2))))
		x = n.relu(n.add(x, n.conv(n.relu(n.conv(x, ungrouped(width, 3, 1))), ungrouped(width, 3, 1))))
	}
	n.classify(x)
	return n
}
