package hub

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
)

// request asks for the bytes at address from offset on. The Hub refuses an
// expired token even for a public model, so a refused request is made again without it.
func (s *server) request(ctx context.Context, method, address string, offset int64) (*http.Response, error) {
	if s.token == "" || s.anonymous.Load() {
		return s.send(ctx, method, address, offset, "")
	}
	first, err := s.send(ctx, method, address, offset, s.token)
	if err != nil || !refusesToken(first) {
		return first, err
	}
	second, err := s.send(ctx, method, address, offset, "")
	if err == nil && needsToken(second) {
		closeQuietly(second.Body)
		return first, nil
	}
	closeQuietly(first.Body)
	if err == nil && second.StatusCode < http.StatusBadRequest && first.StatusCode == http.StatusUnauthorized {
		s.anonymous.Store(true)
	}
	return second, err
}

func refusesToken(response *http.Response) bool {
	return response.StatusCode == http.StatusUnauthorized || response.StatusCode == http.StatusForbidden
}

// needsToken judges the answer to a request with no token. A 404 may be hiding a private model.
func needsToken(response *http.Response) bool {
	if response.StatusCode == http.StatusNotFound {
		code := response.Header.Get("X-Error-Code")
		return code != "EntryNotFound" && code != "RevisionNotFound"
	}
	return refusesToken(response)
}

func (s *server) send(ctx context.Context, method, address string, offset int64, token string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, address, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("User-Agent", "tenon")
	request.Header.Set("Accept-Encoding", "identity") // sizes and ranges must be the file's own
	if offset > 0 {
		request.Header.Set("Range", fmt.Sprintf("bytes=%d-", offset))
	}
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	client := http.Client{CheckRedirect: s.checkRedirect}
	response, err := client.Do(request)
	if err == nil {
		return response, nil
	}
	// The URL is left out of the message: after a redirect it holds a signature.
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		err = urlErr.Err
	}
	switch {
	case errors.Is(err, errRedirectLoop):
		return nil, err
	case errors.Is(err, context.DeadlineExceeded):
		err = errors.New("no answer in time (HF_HUB_ETAG_TIMEOUT allows more)")
	}
	return nil, transient{fmt.Errorf("%w, and %s cannot be reached: %w", ErrOffline, s.endpoint.Host, err)}
}

var errRedirectLoop = errors.New("the server redirects without end")

func (s *server) checkRedirect(next *http.Request, earlier []*http.Request) error {
	if next.Method == http.MethodHead && describesLargeFile(next.Response) {
		return http.ErrUseLastResponse
	}
	if len(earlier) >= 10 {
		return errRedirectLoop
	}
	// By itself net/http would pass the token to subdomains, other ports and plain HTTP.
	if next.URL.Scheme != s.endpoint.Scheme || !strings.EqualFold(next.URL.Host, s.endpoint.Host) {
		next.Header.Del("Authorization")
	}
	return nil
}
