package api

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/trailgate/trailgate/internal/dial"
)

// Client calls one Manager.
type Client struct {
	URL   *url.URL
	Token string
	http  http.Client
}

// Dial checks the URL, and connects to nothing yet.
func Dial(address, caFile string) (*Client, error) {
	u, err := url.Parse(address)
	switch {
	case err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" || u.User != nil || u.RawQuery != "":
		return nil, errors.New("a Manager's URL looks like https://host:7809, and TOKENFILE names the file with its token")
	case u.Scheme == "http" && !dial.IsLoopback(u.Hostname()):
		return nil, fmt.Errorf("a token leaves this machine only over TLS: write https://%s, and give that Manager a CERTFILE", u.Host)
	case u.Scheme == "http" && caFile != "":
		return nil, errors.New("CAFILE is for TLS: begin the URL with https://")
	}
	transport, err := dial.Transport(caFile)
	if err != nil {
		return nil, fmt.Errorf("CAFILE: %w", err)
	}
	transport.DialContext = (&net.Dialer{Timeout: 10 * time.Second}).DialContext // a command may be silent for long
	return &Client{URL: u, http: http.Client{Transport: transport, CheckRedirect: dial.StayHere}}, nil
}

// Call sends in, unless that is nil, and decodes the answer into out.
func (c *Client) Call(ctx context.Context, method, path string, in, out any) error {
	var body []byte
	if in != nil {
		body, _ = json.Marshal(in) // it is one of ours
	}
	request, err := http.NewRequestWithContext(ctx, method, c.URL.JoinPath("api", path).String(), bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+c.Token)
	request.Header.Set("Content-Type", "application/json")
	response, err := c.http.Do(request)
	switch {
	case errors.Is(err, http.ErrSchemeMismatch):
		return fmt.Errorf("%s does not speak TLS: give that Manager a CERTFILE or, on its own machine, begin the URL with http://", c.URL.Host)
	case dial.IsRefusal(err):
		return fmt.Errorf("%w: check the URL, and name that Manager's certificate with CAFILE", errors.Unwrap(err))
	case err != nil:
		return cmp.Or(ctx.Err(), fmt.Errorf("the Manager at %s does not answer: %w", c.URL, errors.Unwrap(err)))
	}
	defer response.Body.Close()
	var failure Failure
	answer := json.NewDecoder(response.Body)
	if answer.UseNumber(); response.StatusCode == http.StatusOK && answer.Decode(out) == nil {
		return nil
	} else if response.StatusCode == http.StatusNotFound && path == "session" && strings.Trim(c.URL.Path, "/") != "" {
		return fmt.Errorf("no Manager answers at %s: leave out the path, %s", c.URL, c.URL.Path)
	} else if answer.Decode(&failure) == nil && failure.Error != "" {
		return errors.New(failure.Error)
	}
	return fmt.Errorf("%s does not answer as a Trailgate Manager does (%s): check the port, and whether it speaks https", c.URL, response.Status)
}
