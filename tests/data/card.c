// An ALSA plugin that behaves like a sound card, faults included, for the tests.
//
//   pcm.NAME { type card  channels 6  rate 16000  format S24_3LE  folder "/some/where" }
//
// It records `folder`/audio in a loop by the clock, and adds what it plays to `folder`/played. While a
// file named `busy`, `forbidden`, `gone` or `stalled` is in `folder`, it acts that way. It overruns when
// its buffer is full. That holds up to half a second, unless `period_bytes` and `periods` give other limits.
// It writes the time of its first sample to `folder`/started.

#define PIC
#include <alsa/asoundlib.h>
#include <alsa/pcm_external.h>
#include <stdint.h>
#include <sys/timerfd.h>

typedef struct {
    snd_pcm_ioplug_t io;
    int folder, audio;
    off_t audio_bytes;
    long started;  // in samples of the clock
} Card;

static int is(const Card* card, const char* fault) { return faccessat(card->folder, fault, F_OK, 0) == 0; }

static long clock_samples(const snd_pcm_ioplug_t* io) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * io->rate + now.tv_nsec * io->rate / 1000000000;
}

static int start(snd_pcm_ioplug_t* io) {
    Card* card = io->private_data;
    card->started = clock_samples(io);
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    const int note = openat(card->folder, "started", O_WRONLY | O_CREAT | O_TRUNC, 0644);
    dprintf(note, "%ld.%09ld", now.tv_sec, now.tv_nsec);
    return close(note);
}

static int stop(snd_pcm_ioplug_t* io) { return 0; }

static snd_pcm_sframes_t pointer(snd_pcm_ioplug_t* io) {
    Card* card = io->private_data;
    if (is(card, "stalled") || io->state != SND_PCM_STATE_RUNNING) return io->hw_ptr % io->buffer_size;
    const long passed = (clock_samples(io) - card->started) / io->period_size * io->period_size;
    const long ahead = passed - (long)io->appl_ptr;
    if (io->stream == SND_PCM_STREAM_PLAYBACK) return (ahead > 0 ? (long)io->appl_ptr : passed) % io->buffer_size;
    return ahead >= (long)io->buffer_size ? -EPIPE : passed % io->buffer_size;
}

static snd_pcm_sframes_t transfer(snd_pcm_ioplug_t* io, const snd_pcm_channel_area_t* areas,
                                  snd_pcm_uframes_t offset, snd_pcm_uframes_t size) {
    Card* card = io->private_data;
    const long stride = areas->step / 8;
    char* samples = (char*)areas->addr + offset * stride;
    if (io->stream == SND_PCM_STREAM_PLAYBACK) return write(card->audio, samples, size * stride) < 0 ? -EIO : (long)size;
    // With mapped access `offset` is a place in the ring, which can lie ahead of the reader.
    const int is_mapped = io->access == SND_PCM_ACCESS_MMAP_INTERLEAVED;
    const long first = io->appl_ptr + is_mapped * ((offset + io->buffer_size - io->appl_ptr % io->buffer_size) % io->buffer_size);
    for (long i = 0; i < (long)size; ++i) {
        if (pread(card->audio, samples + i * stride, stride, (first + i) * stride % card->audio_bytes) != stride) return -EIO;
    }
    return size;
}

static int poll_revents(snd_pcm_ioplug_t* io, struct pollfd* fds, unsigned count, unsigned short* events) {
    uint64_t ticks;
    const int ticked = read(io->poll_fd, &ticks, sizeof ticks) > 0;
    *events = is(io->private_data, "gone") ? POLLHUP : !ticked ? 0 : io->stream == SND_PCM_STREAM_PLAYBACK ? POLLOUT : POLLIN;
    return 0;
}

static int close_card(snd_pcm_ioplug_t* io) {
    Card* card = io->private_data;
    close(card->folder), close(card->audio), close(io->poll_fd);
    free(card);
    return 0;
}

static const snd_pcm_ioplug_callback_t CALLBACKS = {
    .start = start, .stop = stop, .pointer = pointer, .transfer = transfer,
    .poll_revents = poll_revents, .close = close_card,
};

static snd_config_t* setting(snd_config_t* conf, const char* key) {
    snd_config_t* node = NULL;
    snd_config_search(conf, key, &node);
    return node;
}

SND_PCM_PLUGIN_DEFINE_FUNC(card) {
    long channels, rate;
    const char *format_name, *folder;
    snd_config_get_integer(setting(conf, "channels"), &channels);
    snd_config_get_integer(setting(conf, "rate"), &rate);
    snd_config_get_string(setting(conf, "format"), &format_name);
    snd_config_get_string(setting(conf, "folder"), &folder);

    Card* card = calloc(1, sizeof *card);
    card->folder = open(folder, O_DIRECTORY);
    card->audio = stream == SND_PCM_STREAM_CAPTURE ? openat(card->folder, "audio", O_RDONLY)
                                                   : openat(card->folder, "played", O_WRONLY | O_CREAT | O_APPEND, 0644);
    card->audio_bytes = lseek(card->audio, 0, SEEK_END);
    card->io = (snd_pcm_ioplug_t){
        .version = SND_PCM_IOPLUG_VERSION, .name = "test card", .callback = &CALLBACKS, .private_data = card,
        .poll_fd = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK), .poll_events = POLLIN,
    };
    // A player waits for room before it starts the card.
    const struct itimerspec every_2_ms = {{0, 2000000}, {0, 2000000}};
    timerfd_settime(card->io.poll_fd, 0, &every_2_ms, NULL);
    int error = is(card, "busy") ? -EBUSY : is(card, "forbidden") ? -EACCES : is(card, "gone") ? -ENODEV : 0;
    if (!error) error = snd_pcm_ioplug_create(&card->io, name, stream, mode);
    if (error) {
        SNDERR("the test card does not open");
        close_card(&card->io);
        return error;
    }

    const unsigned access[] = {SND_PCM_ACCESS_RW_INTERLEAVED, SND_PCM_ACCESS_MMAP_INTERLEAVED};
    const unsigned format = snd_pcm_format_value(format_name);
    snd_pcm_ioplug_set_param_list(&card->io, SND_PCM_IOPLUG_HW_ACCESS, 2, access);
    snd_pcm_ioplug_set_param_list(&card->io, SND_PCM_IOPLUG_HW_FORMAT, 1, &format);
    snd_pcm_ioplug_set_param_minmax(&card->io, SND_PCM_IOPLUG_HW_CHANNELS, channels, channels);
    snd_pcm_ioplug_set_param_minmax(&card->io, SND_PCM_IOPLUG_HW_RATE, rate, rate);
    long period_bytes = 1 << 18, periods = 1024, buffer_bytes = snd_pcm_format_size(format, channels * rate / 2);
    if (setting(conf, "periods")) {
        snd_config_get_integer(setting(conf, "period_bytes"), &period_bytes);
        snd_config_get_integer(setting(conf, "periods"), &periods);
        buffer_bytes = periods * period_bytes;
    }
    snd_pcm_ioplug_set_param_minmax(&card->io, SND_PCM_IOPLUG_HW_PERIOD_BYTES, 64, period_bytes);
    snd_pcm_ioplug_set_param_minmax(&card->io, SND_PCM_IOPLUG_HW_PERIODS, 2, periods);
    snd_pcm_ioplug_set_param_minmax(&card->io, SND_PCM_IOPLUG_HW_BUFFER_BYTES, 128, buffer_bytes);
    *pcmp = card->io.pcm;
    return 0;
}

SND_PCM_PLUGIN_SYMBOL(card);
