package pytorch

import (
	"archive/zip"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
)

const (
	zipMagic = "PK\x03\x04"

	// legacyMagic is the number in the first pickle of a file from before PyTorch 1.6.
	legacyMagic = "\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19"

	mostDirectoryBytes = 64 << 20
)

func cutOff(format string, args ...any) error {
	return fmt.Errorf("the file is cut off: %s: %w", fmt.Sprintf(format, args...), io.ErrUnexpectedEOF)
}

// parse returns what was saved, with each storage's offset set.
func parse(file io.ReaderAt, size int64) (any, error) {
	first, err := io.ReadAll(io.NewSectionReader(file, 0, min(size, 32)))
	switch start := string(first); {
	case err != nil:
		return nil, err
	case strings.HasPrefix(start, zipMagic):
		return parseZip(file, size)
	case strings.HasPrefix(start, "\x80") && strings.Contains(start, legacyMagic):
		return parseLegacy(file, size)
	case strings.HasPrefix(start, "version https://git-lfs"):
		return nil, errors.New("the file is a Git LFS pointer, not the weights; run git lfs pull")
	}
	return nil, errors.New("not a file that torch.save wrote")
}

// A meteredReader bounds what archive/zip reads, and so keeps, of a directory.
type meteredReader struct {
	io.ReaderAt
	left int
}

func (m *meteredReader) ReadAt(p []byte, offset int64) (int, error) {
	m.left -= len(p)
	if m.left < 0 {
		return 0, fmt.Errorf("the archive's directory passes the limit of %d MiB", mostDirectoryBytes>>20)
	}
	return m.ReaderAt.ReadAt(p, offset)
}

// An archive holds the records of a zip file, by their names within its one folder.
type archive struct {
	file    *io.SectionReader
	records map[string]*zip.File
}

func (a archive) record(name string) (*io.SectionReader, error) {
	record := a.records[name]
	if record == nil {
		return nil, fmt.Errorf("the archive has no %q, so torch.save did not write it", name)
	}
	if record.Method != zip.Store {
		return nil, fmt.Errorf("%q is compressed, which torch.save does not do: %w", name, errors.ErrUnsupported)
	}
	offset, err := record.DataOffset()
	if err != nil {
		return nil, fmt.Errorf("%q: %w", name, err)
	}
	if offset < 0 || offset > a.file.Size() || record.CompressedSize64 > uint64(a.file.Size()-offset) {
		return nil, cutOff("%q passes its end", name)
	}
	return io.NewSectionReader(a.file, offset, int64(record.CompressedSize64)), nil
}

func parseZip(file io.ReaderAt, size int64) (any, error) {
	directory, err := zip.NewReader(&meteredReader{file, mostDirectoryBytes}, size)
	if errors.Is(err, zip.ErrFormat) {
		return nil, cutOff("the directory at the end of its archive is missing or damaged")
	}
	if err != nil {
		return nil, err
	}
	a := archive{io.NewSectionReader(file, 0, size), map[string]*zip.File{}}
	for _, record := range directory.File {
		_, name, _ := strings.Cut(record.Name, "/")
		if a.records[name] != nil && name != "" {
			return nil, fmt.Errorf("the archive has %.200q twice", name)
		}
		a.records[name] = record
	}
	if a.records["constants.pkl"] != nil {
		return nil, fmt.Errorf("the file is a TorchScript program; save its state_dict: %w", errors.ErrUnsupported)
	}
	if order, err := a.record("byteorder"); err == nil && order.Size() != int64(len("little")) {
		return nil, errBigEndian
	}
	pickle, err := a.record("data.pkl")
	if err != nil {
		return nil, err
	}
	u := newUnpickler(pickle)
	root, err := u.load()
	if err != nil {
		return nil, err
	}
	for _, key := range slices.Sorted(maps.Keys(u.storages)) {
		data, err := a.record("data/" + key)
		if err != nil {
			return nil, err
		}
		s := u.storages[key]
		if data.Size() < s.bytes {
			return nil, fmt.Errorf("storage %q has %d of its %d bytes", key, data.Size(), s.bytes)
		}
		_, s.offset, _ = data.Outer()
	}
	return root, nil
}

var errBigEndian = fmt.Errorf("the file is big-endian: %w", errors.ErrUnsupported)

// parseLegacy reads five pickles: the magic number, a version, facts about the writer, what was saved, and the keys
// of the storages. Each storage follows, after its number of elements. They are little-endian from any writer.
func parseLegacy(file io.ReaderAt, size int64) (any, error) {
	u := newUnpickler(io.NewSectionReader(file, 0, size))
	var pickles [5]any
	for i := range pickles {
		var err error
		pickles[i], err = u.load()
		if err != nil {
			return nil, err
		}
	}
	keys, ok := pickles[4].(*list)
	if !ok || len(keys.items) != len(u.storages) {
		return nil, errors.New("the list of storages does not match the tensors")
	}
	offset := u.offset
	for _, item := range keys.items {
		key, _ := item.(string)
		s := u.storages[key]
		if s == nil || s.offset != 0 {
			return nil, fmt.Errorf("storage %.200q is listed twice, or belongs to no tensor", key)
		}
		var count [8]byte
		s.offset = offset + int64(len(count))
		if s.offset+s.bytes > size {
			return nil, cutOff("storage %q passes its end", key)
		}
		if _, err := io.ReadFull(io.NewSectionReader(file, offset, size), count[:]); err != nil {
			return nil, err
		}
		if binary.LittleEndian.Uint64(count[:]) != uint64(s.bytes/widthOf(s.dtype)) {
			return nil, fmt.Errorf("storage %q does not have the size that its tensors state", key)
		}
		offset = s.offset + s.bytes
	}
	return pickles[3], nil
}
