package wire

import (
	"errors"
	"time"
)

// timeSizes returns the mean seconds of one call at each size. Making the inputs is not timed.
func timeSizes(v Variant, sizes []int) (float64, error) {
	if v.AtSize == nil {
		return 0, errors.New("the program takes only one size")
	}
	var calls []func() error
	for _, size := range sizes {
		call, err := v.AtSize(size)
		if err != nil {
			return 0, err
		}
		calls = append(calls, call)
	}
	start := time.Now()
	for _, call := range calls {
		if err := call(); err != nil {
			return 0, err
		}
	}
	return time.Since(start).Seconds() / float64(len(sizes)), nil
}
