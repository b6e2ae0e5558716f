package pretrained

import (
	"errors"
	"fmt"
	"maps"
	"slices"
)

type unsupportedError string

func (e unsupportedError) Error() string { return string(e) }
func (unsupportedError) Unwrap() error   { return errors.ErrUnsupported }

// Unsupported returns an error that matches errors.ErrUnsupported.
func Unsupported(what, name string) error {
	return unsupportedError(fmt.Sprintf("unsupported %s %.100q", what, name))
}

// The limits keep a damaged config from overflowing a size, or asking for all of memory.
const (
	MostLayers  = 1024
	LargestSize = 1 << 24
)

// CheckSizes names a setting that is not from 1 to most.
func CheckSizes(most int, sizes map[string]int) error {
	for _, name := range slices.Sorted(maps.Keys(sizes)) {
		if size := sizes[name]; size < 1 || size > most {
			return fmt.Errorf("%s is %d, and must be from 1 to %d", name, size, most)
		}
	}
	return nil
}
