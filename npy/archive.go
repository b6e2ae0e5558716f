package npy

import (
	"archive/zip"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/base/atomicfile"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
)

const (
	memberSuffix = ".npy"
	mostMembers  = 1 << 19
)

// LoadArchive reads the arrays of an .npz file, by name. Members that are not .npy files are ignored.
func LoadArchive(path string) (map[string]tenon.Tensor, error) {
	shapes, err := LoadArchiveShapes(path)
	if err != nil {
		return nil, err
	}
	total := 0
	for _, s := range shapes {
		total += min(s.Bytes(), math.MaxInt-total)
	}
	if err := memory.Check(total, 0); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return fromArchive(path, func(r io.Reader, size int64) (tenon.Tensor, error) {
		t, err := readArray(r, size)
		if err != nil {
			return t, err
		}
		// The checksum is tested only at a member's end.
		extra, err := io.Copy(io.Discard, io.LimitReader(r, 1))
		if extra > 0 {
			err = errors.New("more bytes follow its data")
		}
		return t, err
	})
}

// LoadArchiveShapes returns the shapes of the arrays in an .npz file, without reading their values.
func LoadArchiveShapes(path string) (map[string]tenon.Shape, error) {
	return fromArchive(path, readShape)
}

func fromArchive[T any](path string, read reader[T]) (map[string]T, error) {
	archive, err := zip.OpenReader(path)
	if errors.Is(err, zip.ErrFormat) {
		return nil, fmt.Errorf("%s: cut off, or not an npz file: %w", path, err)
	}
	if archive == nil { // with ErrInsecurePath it is usable, and no name becomes a path here
		return nil, err
	}
	defer archive.Close()
	if len(archive.File) > mostMembers {
		return nil, fmt.Errorf("%s: it has %d members, and the limit is %d", path, len(archive.File), mostMembers)
	}
	results := map[string]T{}
	for _, member := range archive.File {
		name, isArray := strings.CutSuffix(member.Name, memberSuffix)
		if !isArray {
			continue
		}
		if _, seen := results[name]; seen {
			return nil, fmt.Errorf("%s: array %.200q appears twice", path, name)
		}
		results[name], err = fromMember(member, read)
		if err != nil {
			return nil, fmt.Errorf("%s: array %.200q: %w", path, name, err)
		}
	}
	if len(results) == 0 && len(archive.File) > 0 {
		return nil, fmt.Errorf("%s: not an npz file: none of its members is an .npy file", path)
	}
	return results, nil
}

func fromMember[T any](member *zip.File, read reader[T]) (result T, err error) {
	r, err := member.Open()
	if err != nil {
		return result, err
	}
	defer r.Close()
	return read(r, int64(min(member.UncompressedSize64, math.MaxInt64)))
}

// ArchiveOptions adjust [SaveArchive]. The zero value is as numpy.savez.
type ArchiveOptions struct {
	// Compress deflates the arrays, as numpy.savez_compressed does.
	Compress bool
}

// SaveArchive evaluates arrays and writes an .npz file, which appears whole or not at all.
func SaveArchive(ctx context.Context, path string, arrays map[string]tenon.Tensor, opts ArchiveOptions) error {
	method := zip.Store
	if opts.Compress {
		method = zip.Deflate
	}
	return atomicfile.Write(path, func(w io.Writer) error {
		archive := zip.NewWriter(w)
		for _, name := range slices.Sorted(maps.Keys(arrays)) {
			member, err := archive.CreateHeader(&zip.FileHeader{Name: name + memberSuffix, Method: method})
			if err == nil {
				err = Write(ctx, member, arrays[name])
			}
			if err != nil {
				return fmt.Errorf("array %.200q: %w", name, err)
			}
		}
		return archive.Close()
	})
}
