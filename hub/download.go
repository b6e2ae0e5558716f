package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"time"
)

// download copies one file from the server.
type download struct {
	server       *server
	commit, file string
	info         fileInfo
	progress     io.Writer

	partial *os.File
	have    int64 // bytes in partial
	bar     progressBar
}

// saveAs creates path once the whole file has been verified. Only the holder of
// the lock may resume, since without it another process could be writing too.
func (d *download) saveAs(ctx context.Context, path string, locked bool) (err error) {
	partialPath := path + ".incomplete"
	if !locked {
		partialPath = temporaryBeside(path)
	}
	d.partial, err = os.OpenFile(partialPath, os.O_RDWR|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	d.bar = newProgressBar(d.progress, d.file, d.info.size)
	err = d.complete(ctx)
	d.bar.end()
	if err == nil {
		err = d.partial.Sync()
	}
	err = cmp.Or(err, d.partial.Close())
	if err == nil {
		return renameOrRemove(partialPath, path)
	}
	if !locked || d.have == 0 || errors.Is(err, errCorrupt) {
		_ = os.Remove(partialPath)
	}
	return err
}

func (d *download) complete(ctx context.Context) (err error) {
	d.have, err = d.partial.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	resumed := d.have > 0
	err = d.receiveAll(ctx)
	if err == nil {
		err = verify(ctx, d.partial, d.have, d.info)
	}
	if resumed && errors.Is(err, errCorrupt) {
		// The damage may be in what an earlier run left.
		if err := d.discard(); err != nil {
			return err
		}
		return d.complete(ctx)
	}
	return err
}

func (d *download) discard() error {
	d.have = 0
	return d.partial.Truncate(0)
}

// receiveAll keeps trying for as long as its tries get further.
func (d *download) receiveAll(ctx context.Context) error {
	for furthest := d.have; ; furthest = d.have {
		_, err := retry(ctx, d.progress, func() (struct{}, error) { return struct{}{}, d.receive(ctx) })
		if !isTransient(err) || d.have <= furthest {
			return err
		}
	}
}

// receive makes one request for the rest of the file.
func (d *download) receive(ctx context.Context) error {
	if d.info.size != unknownSize && d.have >= d.info.size {
		return nil
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	patience := d.server.stallTimeout
	watchdog := time.AfterFunc(patience, func() {
		cancel(fmt.Errorf("stalled for %v (HF_HUB_DOWNLOAD_TIMEOUT allows more)", patience))
	})
	defer watchdog.Stop()

	response, err := d.server.request(ctx, http.MethodGet, d.server.fileURL(d.commit, d.file), d.have)
	if err != nil {
		return err
	}
	defer closeQuietly(response.Body)
	if err := d.accept(response); err != nil {
		return err
	}
	buffer := make([]byte, 256<<10)
	for {
		watchdog.Reset(patience)
		n, err := response.Body.Read(buffer)
		watchdog.Stop() // a slow disk is not a stall
		if err := d.write(buffer[:n]); err != nil {
			return err
		}
		if err == io.EOF && d.have >= d.info.size {
			return nil
		}
		if err != nil {
			cause := cmp.Or(context.Cause(ctx), err)
			return transient{fmt.Errorf("the download broke off after %d bytes: %w", d.have, cause)}
		}
	}
}

// accept returns nil if the body of response continues the partial file, and a cut in it would show.
func (d *download) accept(response *http.Response) error {
	size := response.ContentLength
	switch response.StatusCode {
	case http.StatusOK:
		if err := d.discard(); err != nil {
			return err
		}
	case http.StatusPartialContent, http.StatusRequestedRangeNotSatisfiable:
		var first int64
		first, size = contentRange(response.Header)
		if first != d.have || size == unknownSize && d.info.size == unknownSize {
			return cmp.Or[error](d.discard(), transient{errors.New("the server cannot resume the download")})
		}
	case http.StatusNotFound:
		return errContentsLost
	default:
		return d.server.refusal(response)
	}
	if d.info.size == unknownSize {
		d.info.size = size
	}
	// Chunks and HTTP/2 mark the end of a body. Without them it just ends with its connection.
	marksEnd := response.ProtoMajor >= 2 || slices.Contains(response.TransferEncoding, "chunked")
	if d.info.size == unknownSize && !marksEnd && !isChecksum(d.info.etag) {
		return errors.New("the server gives neither its size nor a checksum, so a cut download could not be told")
	}
	return nil
}

// contentRange reads "bytes FIRST-LAST/SIZE". Each result is -1 if the header lacks it.
func contentRange(header http.Header) (first, size int64) {
	first, size = -1, unknownSize
	var last int64
	_, _ = fmt.Sscanf(header.Get("Content-Range"), "bytes %d-%d/%d", &first, &last, &size)
	return first, size
}

func (d *download) write(data []byte) error {
	if d.info.size != unknownSize && d.have+int64(len(data)) > d.info.size {
		return fmt.Errorf("%w: it is longer than the %d bytes announced", errCorrupt, d.info.size)
	}
	n, err := d.partial.WriteAt(data, d.have)
	d.have += int64(n)
	d.bar.show(d.have)
	return err
}
