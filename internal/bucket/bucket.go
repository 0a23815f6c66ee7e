// Package bucket keeps trails in object storage that speaks S3.
//
// A finished file is one object of the same name and bytes. One that still grows is
// several, each named for the offsets that it covers. No object ever changes.
package bucket

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/s3utils"

	"github.com/trailgate/trailgate/internal/dial"
	"github.com/trailgate/trailgate/internal/session"
)

const scheme = "s3://"

// IsURL reports whether a trail's prefix is one in a bucket.
func IsURL(prefix string) bool { return strings.HasPrefix(strings.ToLower(prefix), scheme) }

// Check refuses a URL that names no bucket, or that has more than a bucket and a path.
func Check(url string) error {
	name, key := split(url)
	if strings.ContainsAny(name, "@:") {
		return errors.New("an s3:// URL holds only a bucket and a path: AWS_ENDPOINT_URL names the server, and AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY log in")
	}
	if err := s3utils.CheckValidBucketName(name); err != nil || strings.Contains(key, "//") {
		return fmt.Errorf("%s is not a URL such as s3://bucket/folder/prefix", url)
	}
	return nil
}

func split(url string) (name, key string) {
	name, key, _ = strings.Cut(url[len(scheme):], "/")
	return name, key
}

// store is a bucket. It connects when it is first used, so that a SETENV before that counts.
type store struct {
	name    string
	connect func() (*minio.Core, error)
}

func newStore(url string) *store {
	name, _ := split(url)
	return &store{name: name, connect: sync.OnceValues(func() (*minio.Core, error) {
		if err := Check(url); err != nil {
			return nil, err
		}
		return connect()
	})}
}

func connect() (*minio.Core, error) {
	endpoint, err := url.Parse(cmp.Or(os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"), "https://s3.amazonaws.com"))
	if err != nil || endpoint.Scheme != "http" && endpoint.Scheme != "https" || endpoint.User != nil || strings.Trim(endpoint.Path, "/") != "" {
		return nil, errors.New("AWS_ENDPOINT_URL must look like https://host:port")
	}
	transport, err := dial.Transport(os.Getenv("AWS_CA_BUNDLE"))
	if err != nil {
		return nil, fmt.Errorf("AWS_CA_BUNDLE: %w", err)
	}
	logins := []credentials.Provider{&credentials.EnvAWS{}, &credentials.FileAWSCredentials{}}
	// A machine's own role is for Amazon's servers, and is shown to no other.
	if s3utils.IsAmazonEndpoint(*endpoint) && !strings.EqualFold(os.Getenv("AWS_EC2_METADATA_DISABLED"), "true") {
		logins = append(logins, &credentials.IAM{})
	}
	return minio.NewCore(endpoint.Host, &minio.Options{
		Creds: credentials.NewChainCredentials(logins), Secure: endpoint.Scheme == "https", Transport: transport,
		Region: cmp.Or(os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION")), MaxRetries: 3,
	})
}

// explain marks the faults that may pass.
func (s *store) explain(key string, err error) error {
	where := scheme + s.name + "/" + key
	switch answer := minio.ToErrorResponse(err); {
	case err == nil:
		return nil
	case answer.Code == minio.NoSuchKey:
		return fmt.Errorf("%s: %w", where, fs.ErrNotExist)
	case answer.Code == minio.NoSuchBucket:
		return fmt.Errorf("%s: there is no such bucket: create it, or correct its name", where)
	case answer.StatusCode == http.StatusForbidden:
		return fmt.Errorf("%s: %w (%s): check AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and the bucket's policy", where, err, answer.Code)
	case dial.IsRefusal(err):
		return fmt.Errorf("%s: %w: check AWS_ENDPOINT_URL and AWS_CA_BUNDLE", where, err)
	case answer.StatusCode == 0, answer.StatusCode >= 500, answer.StatusCode == http.StatusTooManyRequests, answer.Code == "RequestTimeout", answer.Code == "ExpiredToken":
		return fmt.Errorf("%w: %s: %s", session.ErrInterrupted, where, err.Error())
	}
	return fmt.Errorf("%s: %w", where, err)
}

// object holds the bytes of a file from start up to end.
type object struct {
	key, file  string
	start, end int64
}

func (o object) isWhole() bool { return o.key == o.file }

var partName = regexp.MustCompile(`^(.*\d{9})\.(\d{10})-(\d{10})$`)

func part(file string, start, end int64) object {
	return object{key: fmt.Sprintf("%s.%010d-%010d", file, start, end), file: file, start: start, end: end}
}

// list returns the objects that begin with a prefix, and lie in no folder below it, in the order of their keys.
func (s *store) list(ctx context.Context, prefix string) (all []object, err error) {
	client, err := s.connect()
	if err != nil {
		return nil, err
	}
	for info := range client.ListObjectsIter(ctx, s.name, minio.ListObjectsOptions{Prefix: prefix}) {
		if info.Err != nil {
			return nil, s.explain(prefix, info.Err)
		}
		if m := partName.FindStringSubmatch(info.Key); m != nil {
			start, _ := strconv.ParseInt(m[2], 10, 64) // ten digits fit
			all = append(all, object{key: info.Key, file: m[1], start: start, end: start + info.Size})
		} else {
			all = append(all, object{key: info.Key, file: info.Key, end: info.Size})
		}
	}
	return all, ctx.Err()
}

// objectsOf returns those of one file.
func (s *store) objectsOf(ctx context.Context, file string) ([]object, error) {
	all, err := s.list(ctx, file)
	return slices.DeleteFunc(all, func(o object) bool { return o.file != file }), err
}

// covering returns the object that goes furthest from an offset on.
func covering(objects []object, offset int64) (best object, found bool) {
	for _, o := range objects {
		if o.start <= offset && offset < o.end && o.end > best.end {
			best, found = o, true
		}
	}
	return best, found
}

// get fills b from an offset of the object's file.
func (s *store) get(ctx context.Context, o object, b []byte, offset int64) error {
	client, err := s.connect()
	var options minio.GetObjectOptions
	if err = cmp.Or(err, options.SetRange(offset-o.start, offset-o.start+int64(len(b))-1)); err != nil {
		return err
	}
	body, _, _, err := client.GetObject(ctx, s.name, o.key, options)
	if err != nil {
		return s.explain(o.key, err)
	}
	defer body.Close()
	if _, err := io.ReadFull(body, b); err != nil { // it must not pass for the file's end
		return s.explain(o.key, errors.New(err.Error()))
	}
	return nil
}
