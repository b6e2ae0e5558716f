//go:build !linux && !darwin && !windows

package arm64

func hasBF16() bool { return false }
