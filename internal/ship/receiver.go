package ship

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/trail"
)

// Receiver serves Route: it takes trails into a home's dirdat. It leaves it to the Manager to ask for a token.
type Receiver struct {
	Home home.Home
	Log  hclog.Logger

	locks sync.Map // of a *sync.Mutex for each trail
}

// refusal is an error with the status that tells it to the sender.
type refusal struct {
	status int
	reason string
}

func (r *refusal) Error() string { return r.reason }

func refuse(status int, format string, args ...any) error {
	return &refusal{status, fmt.Sprintf(format, args...)}
}

func (r *Receiver) ServeHTTP(out http.ResponseWriter, request *http.Request) {
	err := r.serve(out, request)
	if err == nil {
		return
	}
	refused, is := errors.AsType[*refusal](err)
	if home.IsFull(err) {
		refused = &refusal{http.StatusInsufficientStorage, "the receiver's disk is full: make room there, or see PURGEOLDEXTRACTS. The sender keeps all that is not delivered"}
	} else if !is {
		refused = &refusal{http.StatusInternalServerError, "the receiver cannot store the trail: " + err.Error()}
	}
	r.Log.Warn("a sender is refused", "cause", refused)
	http.Error(out, refused.reason, refused.status)
}

func (r *Receiver) serve(out http.ResponseWriter, request *http.Request) error {
	var piece *trail.Piece
	switch request.Method {
	case http.MethodPut:
		var err error
		if piece, err = readPiece(out, request); err != nil {
			return err
		}
	case http.MethodGet:
	default:
		return refuse(http.StatusMethodNotAllowed, "only GET and PUT are served")
	}
	c, err := openCopy(r.Home, request.URL.Query().Get("prefix"))
	if err != nil {
		return err
	}
	defer c.root.Close()
	// A request that its sender has given up may still be at work.
	stored, _ := r.locks.LoadOrStore(c.prefix, &sync.Mutex{})
	lock, _ := stored.(*sync.Mutex)
	lock.Lock()
	defer lock.Unlock()
	if piece == nil {
		e, err := c.end()
		if err != nil {
			return err
		}
		r.Log.Info("receiving", "trail", c.files, "from", request.RemoteAddr, "seqno", e.Head.Seq, "rba", e.Offset)
		return json.NewEncoder(out).Encode(e)
	}
	if err = c.put(piece); err == nil {
		out.WriteHeader(http.StatusNoContent)
	}
	return err
}

func readPiece(out http.ResponseWriter, request *http.Request) (*trail.Piece, error) {
	query := request.URL.Query()
	seq, badSeq := strconv.ParseUint(query.Get("seq"), 10, 32)
	offset, badOffset := strconv.ParseUint(query.Get("offset"), 10, 63)
	switch {
	case badSeq != nil || badOffset != nil || seq > 999_999_999 || request.ContentLength < 0:
		return nil, refuse(http.StatusUnprocessableEntity, "a piece needs a seq, an offset and a length")
	case request.ContentLength > maxRequest:
		return nil, refuse(http.StatusRequestEntityTooLarge, "a piece has at most %d bytes", maxRequest)
	}
	p := &trail.Piece{Trail: query.Get("trail"), At: trail.Position{Seq: uint32(seq), Offset: int64(offset)}, Bytes: make([]byte, request.ContentLength)}
	_ = http.NewResponseController(out).SetReadDeadline(time.Now().Add(10 * time.Minute)) // without one, it only waits longer
	if _, err := io.ReadFull(request.Body, p.Bytes); err != nil {
		return nil, refuse(http.StatusRequestTimeout, "a piece did not arrive whole")
	}
	if checksum(p.Bytes) != request.Header.Get(checksumHeader) {
		return nil, refuse(http.StatusConflict, "a piece was damaged on its way")
	}
	return p, nil
}
