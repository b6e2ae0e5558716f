package hub

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
)

// server speaks the Hub's protocol about one model.
type server struct {
	settings
	id        string
	anonymous atomic.Bool // the token was refused, and the model has been served without it
}

func newServer(s settings, id string) *server { return &server{settings: s, id: id} }

const unknownSize = -1

// fileInfo is what the server says about a file. Any of it may be missing.
type fileInfo struct {
	commit string
	etag   string
	size   int64
}

func (s *server) fileURL(revision, file string) string {
	elements := strings.Split(file, "/")
	for i, element := range elements {
		elements[i] = url.PathEscape(element)
	}
	return fmt.Sprintf("%s/%s/resolve/%s/%s", s.endpoint, s.id, url.PathEscape(revision), strings.Join(elements, "/"))
}

// commitOf asks about a file before it asks the API, which some mirrors lack
// and which describes a gated model even to those who may not download it.
func (s *server) commitOf(ctx context.Context, revision string) (string, error) {
	info, err := s.describe(ctx, revision, "config.json")
	switch {
	case err != nil && !errors.Is(err, errNoFile):
		return "", err
	case isCommit(info.commit):
		return info.commit, nil
	}
	model, apiErr := s.modelInfo(ctx, revision)
	switch {
	case isCommit(model.Commit):
		return model.Commit, nil
	case isTransient(apiErr), isThrottled(apiErr):
		return "", apiErr
	case err == nil:
		return "", fmt.Errorf("%s does not answer as the Hugging Face Hub does: check HF_ENDPOINT and the proxy",
			s.endpoint.Host)
	}
	return "", fmt.Errorf("no such folder, and no such model or revision on %s", s.endpoint.Host)
}

// modelInfo is what the API says about a revision.
type modelInfo struct {
	Commit string `json:"sha"`
	Files  []struct {
		Name string `json:"rfilename"`
	} `json:"siblings"`
}

func (s *server) modelInfo(ctx context.Context, revision string) (modelInfo, error) {
	ctx, cancel := context.WithTimeout(ctx, s.metadataTimeout)
	defer cancel()
	address := fmt.Sprintf("%s/api/models/%s/revision/%s", s.endpoint, s.id, url.PathEscape(revision))
	response, err := s.request(ctx, http.MethodGet, address, 0)
	if err != nil {
		return modelInfo{}, err
	}
	defer closeQuietly(response.Body)
	if response.StatusCode != http.StatusOK {
		return modelInfo{}, s.refusal(response)
	}
	var model modelInfo
	err = json.NewDecoder(io.LimitReader(response.Body, 64<<20)).Decode(&model)
	return model, err
}

// describe returns errNoFile for an absent file, with the commit if the server names it.
func (s *server) describe(ctx context.Context, revision, file string) (fileInfo, error) {
	ctx, cancel := context.WithTimeout(ctx, s.metadataTimeout)
	defer cancel()
	response, err := s.request(ctx, http.MethodHead, s.fileURL(revision, file), 0)
	if err != nil {
		return fileInfo{}, err
	}
	defer closeQuietly(response.Body)
	info := fileInfo{commit: firstHeader(response, "X-Repo-Commit"), size: response.ContentLength}
	if response.StatusCode != http.StatusOK && !describesLargeFile(response) {
		return info, s.refusal(response)
	}
	if info.size == 0 {
		info.size = unknownSize // some proxies give the length of HEAD's own body
	}
	etag := cmp.Or(firstHeader(response, "X-Linked-Etag"), response.Header.Get("ETag"))
	info.etag = strings.Trim(strings.TrimPrefix(etag, "W/"), `"`)
	if size, err := strconv.ParseUint(firstHeader(response, "X-Linked-Size"), 10, 63); err == nil {
		info.size = int64(size)
	}
	return info, nil
}

// describesLargeFile recognises the Hub's redirect to its storage, which says all that HEAD needs.
func describesLargeFile(response *http.Response) bool {
	isRedirect := response.StatusCode/100 == 3
	return isRedirect && response.Header.Get("X-Linked-Etag") != "" && response.Header.Get("X-Linked-Size") != ""
}

// firstHeader returns the earliest value of key along the redirects that led to response.
func firstHeader(response *http.Response, key string) string {
	value := ""
	for response != nil {
		value = cmp.Or(response.Header.Get(key), value)
		if response.Request == nil {
			break
		}
		response = response.Request.Response
	}
	return value
}

var (
	errBareNotFound = fmt.Errorf("%w, says a 404 that may not be the Hub's", errNoFile)
	errContentsLost = errors.New("the server lists the file but cannot find its contents (HTTP 404)")
)

// refusal explains a response that is not a success.
func (s *server) refusal(response *http.Response) error {
	code, status, host := response.Header.Get("X-Error-Code"), response.StatusCode, s.endpoint.Host
	advice := "set HF_TOKEN"
	if s.token != "" {
		advice = "check that the access token is valid and covers it"
	}
	switch {
	case code == "EntryNotFound":
		return errNoFile
	case code == "" && status == http.StatusNotFound:
		return errBareNotFound
	case code == "RevisionNotFound":
		return fmt.Errorf("no such branch, tag or commit on %s", host)
	case code == "GatedRepo":
		return fmt.Errorf("the model is gated: ask for access at %s/%s, then %s", host, s.id, advice)
	case code == "RepoNotFound", status == http.StatusUnauthorized:
		return fmt.Errorf("no such folder, and no such model on %s (if it is private, %s)", host, advice)
	case status == http.StatusForbidden:
		return fmt.Errorf("%s denies access (HTTP 403): check the name, and if the model is private or gated, %s",
			host, advice)
	}
	err := fmt.Errorf("%s answered HTTP %d %s", host, status, http.StatusText(status))
	wait := requestedWait(response.Header)
	switch {
	case wait > 0 && (status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable):
		return throttled{fmt.Errorf("%w, and asks for a pause of %v", err, wait.Round(time.Millisecond)), wait}
	case status == http.StatusTooManyRequests:
		return throttled{err, 0}
	case status >= http.StatusInternalServerError, status == http.StatusRequestTimeout:
		return transient{err}
	}
	return err
}
