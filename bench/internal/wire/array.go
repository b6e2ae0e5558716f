package wire

import (
	"encoding/binary"
	"fmt"
	"os"
)

// Array is a row-major array in memory. It has only one of its slices of values.
type Array struct {
	Sizes   []int
	Floats  []float32
	Doubles []float64
	Ints    []int64
}

// File is an array on disk, as bare little-endian values.
type File struct {
	Path  string `json:"path"`
	DType string `json:"dtype"` // "float32", "float64" or "int64"
	Sizes []int  `json:"sizes"`
}

// Count returns the number of elements in an array of these sizes.
func Count(sizes []int) int {
	count := 1
	for _, size := range sizes {
		count *= size
	}
	return count
}

// Values returns the slice that is not nil.
func (a Array) Values() any {
	if a.Ints != nil {
		return a.Ints
	}
	if a.Doubles != nil {
		return a.Doubles
	}
	return a.Floats
}

// Widened returns the floats of either type as float64.
func (a Array) Widened() []float64 {
	if a.Doubles != nil {
		return a.Doubles
	}
	wide := make([]float64, len(a.Floats))
	for i, v := range a.Floats {
		wide[i] = float64(v)
	}
	return wide
}

// Write stores the array at path.
func (a Array) Write(path string) (File, error) {
	file := File{path, "float32", a.Sizes}
	if a.Ints != nil {
		file.DType = "int64"
	} else if a.Doubles != nil {
		file.DType = "float64"
	}
	data, err := binary.Append(nil, binary.LittleEndian, a.Values())
	if err != nil {
		return file, err
	}
	return file, os.WriteFile(path, data, 0o600)
}

// Bytes returns the file's length.
func (f File) Bytes() int {
	if f.DType != "float32" {
		return 8 * Count(f.Sizes)
	}
	return 4 * Count(f.Sizes)
}

// Read loads the array.
func (f File) Read() (Array, error) {
	a := Array{Sizes: f.Sizes}
	switch f.DType {
	case "float32":
		a.Floats = make([]float32, Count(f.Sizes))
	case "float64":
		a.Doubles = make([]float64, Count(f.Sizes))
	case "int64":
		a.Ints = make([]int64, Count(f.Sizes))
	default:
		return a, fmt.Errorf("%s holds %s, not float32, float64 or int64", f.Path, f.DType)
	}
	data, err := os.ReadFile(f.Path)
	if err != nil {
		return a, err
	}
	if len(data) != f.Bytes() {
		return a, fmt.Errorf("%s has %d bytes, not %d", f.Path, len(data), f.Bytes())
	}
	_, err = binary.Decode(data, binary.LittleEndian, a.Values())
	return a, err
}

// ReadAll loads several arrays.
func ReadAll(files []File) ([]Array, error) {
	arrays := make([]Array, len(files))
	for i, file := range files {
		var err error
		arrays[i], err = file.Read()
		if err != nil {
			return nil, err
		}
	}
	return arrays, nil
}

// WriteAll stores several arrays, at paths that begin with prefix.
func WriteAll(prefix string, arrays []Array) ([]File, error) {
	files := make([]File, len(arrays))
	for i, array := range arrays {
		var err error
		files[i], err = array.Write(fmt.Sprintf("%s-%d", prefix, i))
		if err != nil {
			return nil, err
		}
	}
	return files, nil
}
