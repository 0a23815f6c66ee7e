package ship

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/trailgate/trailgate/internal/dial"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/trail"
)

// Remote is a trail in another home.
type Remote struct {
	rule.Host
	Prefix string
}

// ParseRemote reads https://host:port/dirdat/prefix, or GoldenGate's wss://host:port/services/v2/targets?trail=prefix.
func ParseRemote(text string) (r Remote, err error) {
	u, err := url.Parse(text)
	if err == nil && u.User != nil {
		return r, errors.New("the URL of a Manager holds no login: TOKENFILE names the file with its token")
	}
	if err != nil || !slices.Contains([]string{"https", "wss", "http", "ws"}, u.Scheme) || u.Hostname() == "" {
		return r, errors.New("a TARGET looks like https://host:7809/dirdat/rt, or s3://bucket/prefix")
	}
	r.Name, r.TLS, r.Prefix = u.Hostname(), u.Scheme == "https" || u.Scheme == "wss", PrefixIn(u)
	if r.Port, err = strconv.Atoi(cmp.Or(u.Port(), "7809")); err != nil || r.Port < 1 || r.Port > 65535 || !inDirdat.MatchString(r.Prefix) || !trailQuery.MatchString(u.RawQuery) {
		return r, errors.New("a TARGET names the Manager's port and a trail in its dirdat, and nothing else, as in https://host:7809/dirdat/rt")
	}
	if !r.TLS && !dial.IsLoopback(r.Name) {
		return r, fmt.Errorf("a trail leaves this machine only over TLS: write https://%s, and give that Manager a CERTFILE", u.Host)
	}
	return r, nil
}

var inDirdat, trailQuery = regexp.MustCompile(`(^|/)dirdat/.*[^/]$`), regexp.MustCompile(`^(trail=[^&]*)?$`)

// PrefixIn returns the trail that a URL names.
func PrefixIn(u *url.URL) string {
	if name := u.Query().Get("trail"); name != "" && !strings.Contains(name, "/") {
		return "dirdat/" + name
	}
	return cmp.Or(u.Query().Get("trail"), strings.TrimPrefix(u.Path, "/"))
}

// secure holds off loopback, whatever else was said.
func (r Remote) secure() bool { return r.TLS || r.CAFile != "" || !dial.IsLoopback(r.Name) }

func (r Remote) origin() string {
	return map[bool]string{true: "https://", false: "http://"}[r.secure()] + net.JoinHostPort(r.Name, strconv.Itoa(r.Port))
}

func (r Remote) String() string { return r.origin() + "/" + strings.TrimPrefix(r.Prefix, "./") }

// link is the Destination that a Remote is.
type link struct {
	Remote
	home   home.Home
	token  string
	client http.Client
}

// In returns the destination, whose files of token and certificates are those of a home.
func (r Remote) In(h home.Home) Destination { return &link{Remote: r, home: h} }

// connect reads the files anew, so that they can be replaced while the sender runs.
func (l *link) connect() (err error) {
	tokenFile, caFile := l.home.TokenPathFor(l.Name, l.TokenFile), ""
	if l.token, err = home.ReadToken(tokenFile); errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("there is no token for %s: copy dircrd/manager.token from that Manager's home to %s, or name the copy with TOKENFILE", l.origin(), tokenFile)
	} else if err != nil {
		return err
	}
	if l.CAFile != "" {
		caFile = l.home.Path(l.CAFile)
	}
	transport, err := dial.Transport(caFile)
	if err != nil {
		return fmt.Errorf("CAFILE: %w", err)
	}
	l.client.CloseIdleConnections()
	l.client = http.Client{Transport: transport, CheckRedirect: dial.StayHere}
	return nil
}

func (l *link) End(ctx context.Context) (trail.Head, int64, error) {
	if err := l.connect(); err != nil {
		return trail.Head{}, 0, err
	}
	var e end
	answer, err := l.ask(ctx, http.MethodGet, url.Values{}, nil, http.StatusOK)
	if err == nil && json.Unmarshal(answer, &e) != nil {
		err = l.stranger("no JSON")
	}
	return e.Head, e.Offset, err
}

func (l *link) Put(ctx context.Context, p *trail.Piece) (bool, error) {
	if len(p.Bytes) == 0 {
		return true, nil
	}
	_, err := l.ask(ctx, http.MethodPut, url.Values{"trail": {p.Trail}, "seq": {fmt.Sprint(p.At.Seq)}, "offset": {fmt.Sprint(p.At.Offset)}}, p.Bytes, http.StatusNoContent)
	return err == nil, err
}

func (l *link) ask(ctx context.Context, method string, query url.Values, body []byte, success int) ([]byte, error) {
	query.Set("prefix", l.Prefix)
	request, err := http.NewRequestWithContext(ctx, method, l.origin()+Route+"?"+query.Encode(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+l.token)
	request.Header.Set(checksumHeader, checksum(body))
	response, err := l.client.Do(request)
	if err != nil {
		return nil, l.unanswered(errors.Unwrap(err))
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(response.Body, 1<<20))
	if err != nil {
		return nil, l.unanswered(err)
	}
	if response.StatusCode == success {
		return answer, nil
	}
	return nil, l.refused(response, fmt.Sprintf("%.500s", bytes.TrimSpace(answer)))
}

func (l *link) unanswered(err error) error {
	if dial.IsRefusal(err) {
		return fmt.Errorf("%s: %w. That Manager needs a CERTFILE that is made out to %s, and CAFILE here names it or its issuer", l, err, l.Name)
	}
	return fmt.Errorf("%w: the Manager at %s does not answer: %s", session.ErrInterrupted, l.origin(), err.Error())
}

func (l *link) stranger(answer string) error {
	return fmt.Errorf("%s does not answer as a Trailgate Manager does (%s): check the host and the port", l.origin(), answer)
}

func (l *link) refused(response *http.Response, reason string) error {
	switch status := response.StatusCode; {
	case status == http.StatusBadRequest && strings.Contains(reason, "HTTPS server"):
		return fmt.Errorf("the Manager at %s speaks TLS: name its certificate with CAFILE, and begin a path's TARGET with https://", l.origin())
	case status == http.StatusRequestEntityTooLarge:
		return fmt.Errorf("%s refuses a request as too large: a proxy on the way must let %d MB through", l, maxRequest>>20)
	case status == http.StatusConflict, status == http.StatusRequestTimeout, status == http.StatusTooManyRequests, status >= 500:
		return fmt.Errorf("%w: %s: %s", session.ErrInterrupted, l, cmp.Or(reason, response.Status))
	case status == http.StatusUnauthorized, status == http.StatusForbidden, status == http.StatusUnprocessableEntity:
		return fmt.Errorf("%s is refused: %s", l, reason)
	}
	return l.stranger(response.Status)
}
