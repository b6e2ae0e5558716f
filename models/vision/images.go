package vision

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"image"
	"io"
	"io/fs"
	"os"
	"runtime"
	"slices"
	"sync"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/internal/bucket"
	"github.com/tenon-ml/tenon/models/internal/interrupt"
	"github.com/tenon-ml/tenon/models/internal/picture"
)

// An Image is a model's input. It is read only when its turn comes, so a list of any length takes little memory.
type Image struct {
	path    string
	reader  io.Reader
	decoded image.Image
}

// Files returns the images in JPEG, PNG, WebP, GIF or BMP files. They are turned as their EXIF data says.
func Files(paths ...string) []Image {
	return imagesOf(paths, func(path string) Image { return Image{path: path} })
}

// Readers is [Files] for the contents of files. Each can be used once.
func Readers(readers ...io.Reader) []Image {
	return imagesOf(readers, func(r io.Reader) Image { return Image{reader: r} })
}

// Decoded returns images that are in memory, and already upright.
func Decoded(images ...image.Image) []Image {
	return imagesOf(images, func(m image.Image) Image { return Image{decoded: m} })
}

func imagesOf[T any](items []T, convert func(T) Image) []Image {
	images := make([]Image, len(items))
	for i, item := range items {
		images[i] = convert(item)
	}
	return images
}

func (m Image) read(pre *picture.Preprocessor, pixels []float32) error {
	switch {
	case m.reader != nil:
		return pre.Read(m.reader, pixels)
	case m.decoded != nil:
		return pre.Convert(m.decoded, pixels)
	case m.path == "":
		return errors.New("its name is empty, or it is nil")
	}
	file, err := os.Open(m.path)
	if err != nil {
		return err
	}
	defer file.Close()
	return pre.Read(file, pixels)
}

// An ImageError says which image could not be read, and why.
type ImageError struct {
	Index int    // in the call's list
	Path  string // empty unless it is a file
	Err   error
}

func (e *ImageError) Error() string {
	cause := e.Err
	if named, ok := errors.AsType[*fs.PathError](cause); ok && e.Path != "" {
		cause = named.Err
	}
	return fmt.Sprintf("%s: %v", cmp.Or(e.Path, fmt.Sprint("image ", e.Index)), cause)
}

func (e *ImageError) Unwrap() error { return e.Err }

const (
	// mostAtOnce bounds the images that are decoded together, and so a call's memory. It is also a device's batch.
	mostAtOnce = 8

	// On the CPU one image already fills the kernels' tiles. Larger batches would add activations that leave
	// the cache, and plans whose convolutions pack the same weights in other forms.
	cpuBatch = 1
)

// each gives use the results for each image in order, up to the first that cannot be read.
func (m *Model) each(ctx context.Context, images []Image, use func(embedding, logits []float32)) error {
	size := 3 * m.preprocessor.Height * m.preprocessor.Width
	groupSize, batch := mostAtOnce, mostAtOnce
	if m.run.Device() == tenon.DefaultDevice() {
		groupSize, batch = min(runtime.GOMAXPROCS(0), mostAtOnce), cpuBatch
	}
	pixels := make([]float32, min(roundedUp(len(images)), groupSize)*size)
	for start := 0; start < len(images); start += groupSize {
		group := slices.Clone(images[start:min(start+groupSize, len(images))]) // the work may outlast this call
		faults, err := interrupt.Call(ctx, func() ([]error, error) { return m.prepare(ctx, group, pixels), nil })
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		ready := slices.IndexFunc(faults, func(err error) bool { return err != nil })
		if ready < 0 {
			ready = len(group)
		}
		for i := 0; i < ready; i += batch {
			count := min(batch, ready-i)
			if err := m.runBatch(ctx, pixels[i*size:][:roundedUp(count)*size], count, use); err != nil {
				return err
			}
		}
		if ready < len(group) {
			return &ImageError{start + ready, group[ready].path, faults[ready]}
		}
	}
	return nil
}

// roundedUp returns a power of two, since a device compiles for each size.
func roundedUp(count int) int { return bucket.Size(count, 1, 2) }

// prepare decodes images in parallel, and writes their pixels one after another.
func (m *Model) prepare(ctx context.Context, images []Image, pixels []float32) []error {
	size := 3 * m.preprocessor.Height * m.preprocessor.Width
	faults, turns := make([]error, len(images)), make(chan struct{}, runtime.GOMAXPROCS(0))
	var group sync.WaitGroup
	for i := 0; i < len(images) && ctx.Err() == nil; i++ {
		turns <- struct{}{}
		group.Go(func() {
			faults[i] = images[i].read(m.preprocessor, pixels[i*size:][:size])
			<-turns
		})
	}
	group.Wait()
	return faults
}

// runBatch runs the network on pixels, of which the first count images are real.
func (m *Model) runBatch(ctx context.Context, pixels []float32, count int, use func(_, _ []float32)) error {
	height, width := m.preprocessor.Height, m.preprocessor.Width
	in := tenon.FromSlice(pixels, len(pixels)/(3*height*width), 3, height, width)
	out, err := m.run.Call(ctx, in)
	defer tenon.Release(in, out)
	if err != nil {
		return err
	}
	embeddings, err := rowsOf(out.Embeddings)
	logits := make([][]float32, count)
	if err == nil && present(out.Logits) {
		logits, err = rowsOf(out.Logits)
	}
	for i := 0; i < count && err == nil; i++ {
		use(embeddings[i], logits[i])
	}
	return err
}

func rowsOf(matrix tenon.Tensor) ([][]float32, error) {
	values, err := tenon.Data[float32](matrix)
	if err != nil {
		return nil, err
	}
	return slices.Collect(slices.Chunk(values, matrix.Size(1))), nil
}
