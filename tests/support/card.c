/* A sound card for tests, as a libasound plug-in. It plays a raw file into the capture side in
 * real time, then silence. Files in the folder that holds audio.raw control it:
 *   unplugged  the device is gone
 *   stalled    its clock stands still
 *   looped     the audio repeats
 *   fast       its clock runs 100 ppm fast
 * With ctl_type.card it also has the capture controls 'Headset',0 and 'Headset',1, from 0 to 60. The
 * file "mixer" holds their switches and volumes, a byte each; without that file it has no controls.
 * It writes the Unix time of its first sample to "started". Its set-up is
 * "RATE CHANNELS FORMAT PERIOD FOLDER". PERIOD fixes the frames between wake-ups, so that programs
 * can be compared at one latency; with 0 the program chooses.
 */
#include <alsa/asoundlib.h>
#include <alsa/control_external.h>
#include <alsa/pcm_external.h>
#include <sys/timerfd.h>

struct card {
    snd_pcm_ioplug_t plug;
    int folder, audio, frame_size, started, looped;
    double speed;
    long long origin, taken, position;
};

static long long first_start_ns; /* Outlives an open, so that the sound goes on meanwhile. */

static long long clock_ns(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static long long frames_played(struct card *card) {
    return (clock_ns() - first_start_ns) * 1e-9 * card->plug.rate * card->speed;
}

static int has(int folder, const char *name) { return faccessat(folder, name, F_OK, 0) == 0; }

static void note_start(int folder) {
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    first_start_ns = clock_ns();
    int file = openat(folder, "started", O_WRONLY | O_CREAT | O_TRUNC, 0644);
    dprintf(file, "%ld.%09ld", time.tv_sec, time.tv_nsec);
    close(file);
}

static int on_start(snd_pcm_ioplug_t *plug) {
    struct card *card = plug->private_data;
    if (!first_start_ns) note_start(card->folder);
    card->origin = frames_played(card);
    card->taken = card->position = 0;
    card->started = 1;
    long period_ns = 1e9 * plug->period_size / plug->rate / card->speed;
    struct timespec period = {period_ns / 1000000000, period_ns % 1000000000};
    struct itimerspec tick = {period, period};
    return timerfd_settime(plug->poll_fd, 0, &tick, NULL);
}

static int on_halt(snd_pcm_ioplug_t *plug) {
    struct card *card = plug->private_data;
    card->started = card->position = 0;
    return 0;
}

static snd_pcm_sframes_t on_pointer(snd_pcm_ioplug_t *plug) {
    struct card *card = plug->private_data;
    if (card->started && !has(card->folder, "stalled")) {
        /* Like hardware, it delivers whole periods. */
        long long frames = frames_played(card) - card->origin + 1;
        card->position = frames - frames % plug->period_size;
        if (card->position - card->taken >= (long long)plug->buffer_size) return -EPIPE;
    }
    return card->position % plug->buffer_size;
}

static snd_pcm_sframes_t on_transfer(snd_pcm_ioplug_t *plug, const snd_pcm_channel_area_t *areas,
                                     snd_pcm_uframes_t offset, snd_pcm_uframes_t frames) {
    struct card *card = plug->private_data;
    if (has(card->folder, "unplugged")) return -ENODEV;
    char *target = (char *)areas[0].addr + offset * card->frame_size;
    memset(target, 0, frames * card->frame_size);
    off_t from = (card->origin + card->taken) * card->frame_size;
    size_t size = frames * card->frame_size;
    if (card->looped) from %= lseek(card->audio, 0, SEEK_END);
    ssize_t got = pread(card->audio, target, size, from);
    if (got < 0) return -EIO;
    if (card->looped && pread(card->audio, target + got, size - got, 0) < 0) return -EIO;
    card->taken += frames;
    return frames;
}

static int on_wake(snd_pcm_ioplug_t *plug, struct pollfd *polled, unsigned count,
                   unsigned short *result) {
    uint64_t expirations;
    int expired = count && polled->revents && read(plug->poll_fd, &expirations, 8) == 8;
    *result = expired * POLLIN;
    return 0;
}

static int on_close(snd_pcm_ioplug_t *plug) {
    struct card *card = plug->private_data;
    close(card->audio), close(card->folder), close(plug->poll_fd);
    free(card);
    return 0;
}

static const snd_pcm_ioplug_callback_t handlers = {
    .start = on_start, .stop = on_halt, .prepare = on_halt,
    .pointer = on_pointer, .transfer = on_transfer, .poll_revents = on_wake, .close = on_close,
};

SND_PCM_PLUGIN_DEFINE_FUNC(card) {
    snd_config_t *node;
    const char *setup;
    char format_name[16], path[1024];
    unsigned rate, channels, period, access = SND_PCM_ACCESS_RW_INTERLEAVED;
    if (snd_config_search(conf, "setup", &node) || snd_config_get_string(node, &setup) ||
        sscanf(setup, "%u %u %15s %u %1023[^\n]", &rate, &channels, format_name, &period, path) != 5)
        return -EINVAL;
    int folder = open(path, O_DIRECTORY);
    if (has(folder, "unplugged")) return close(folder), -ENODEV;

    unsigned format = snd_pcm_format_value(format_name);
    struct card *card = calloc(1, sizeof *card);
    card->folder = folder;
    card->looped = has(folder, "looped");
    card->speed = has(folder, "fast") ? 1.0001 : 1;
    card->audio = openat(folder, "audio.raw", O_RDONLY);
    card->frame_size = snd_pcm_format_size(format, channels);
    snd_pcm_ioplug_t *plug = &card->plug;
    plug->version = SND_PCM_IOPLUG_VERSION;
    plug->name = "edge-seld test card";
    plug->callback = &handlers;
    plug->private_data = card;
    plug->poll_fd = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK);
    plug->poll_events = POLLIN;
    int status = snd_pcm_ioplug_create(plug, name, stream, mode);
    if (status) return status;
    struct { int parameter; unsigned *value; } fixed[] = {
        {SND_PCM_IOPLUG_HW_ACCESS, &access}, {SND_PCM_IOPLUG_HW_FORMAT, &format},
        {SND_PCM_IOPLUG_HW_CHANNELS, &channels}, {SND_PCM_IOPLUG_HW_RATE, &rate},
    };
    for (int i = 0; i < 4; i++)
        snd_pcm_ioplug_set_param_list(plug, fixed[i].parameter, 1, fixed[i].value);
    unsigned bytes = period * card->frame_size;
    snd_pcm_ioplug_set_param_minmax(plug, SND_PCM_IOPLUG_HW_PERIODS, 2, period ? 256 : 8);
    snd_pcm_ioplug_set_param_minmax(plug, SND_PCM_IOPLUG_HW_PERIOD_BYTES, bytes ?: 64,
                                    bytes ?: 1 << 17);
    /* As on a USB card, the buffer holds 2 s at most. */
    snd_pcm_ioplug_set_param_minmax(plug, SND_PCM_IOPLUG_HW_BUFFER_BYTES, 128,
                                    2 * rate * card->frame_size);
    *pcmp = plug->pcm;
    return 0;
}
SND_PCM_PLUGIN_SYMBOL(card);

/* The key is the byte's place in "mixer": a switch and a volume for each index. */
static int count_controls(snd_ctl_ext_t *mixer) { return 4; }

static int name_control(snd_ctl_ext_t *mixer, unsigned key, snd_ctl_elem_id_t *id) {
    snd_ctl_elem_id_set_interface(id, SND_CTL_ELEM_IFACE_MIXER);
    snd_ctl_elem_id_set_name(id, key % 2 ? "Headset Capture Volume" : "Headset Capture Switch");
    snd_ctl_elem_id_set_index(id, key / 2);
    return 0;
}

static snd_ctl_ext_key_t find_control(snd_ctl_ext_t *mixer, const snd_ctl_elem_id_t *id) {
    if (snd_ctl_elem_id_get_numid(id)) return snd_ctl_elem_id_get_numid(id) - 1;
    return 2 * snd_ctl_elem_id_get_index(id) + !!strstr(snd_ctl_elem_id_get_name(id), "Volume");
}

static int describe_control(snd_ctl_ext_t *mixer, snd_ctl_ext_key_t key, int *type,
                            unsigned *access, unsigned *count) {
    *type = key % 2 ? SND_CTL_ELEM_TYPE_INTEGER : SND_CTL_ELEM_TYPE_BOOLEAN;
    *access = SND_CTL_EXT_ACCESS_READWRITE;
    *count = key < 2 ? 6 : 1;
    return 0;
}

static int give_range(snd_ctl_ext_t *mixer, snd_ctl_ext_key_t key, long *least, long *most,
                      long *step) {
    *least = *step = 0, *most = 60;
    return 0;
}

/* Of six channels, only the last is kept, as the first two are the ones that work anyway. */
static int read_control(snd_ctl_ext_t *mixer, snd_ctl_ext_key_t key, long *values) {
    char value;
    if (pread((long)mixer->private_data, &value, 1, key) != 1) return -EIO;
    for (int i = 0; i < 6; i++) values[i] = value;
    return 0;
}

static int write_control(snd_ctl_ext_t *mixer, snd_ctl_ext_key_t key, long *values) {
    char value = values[key < 2 ? 5 : 0];
    return pwrite((long)mixer->private_data, &value, 1, key);
}

static void close_mixer(snd_ctl_ext_t *mixer) { close((long)mixer->private_data), free(mixer); }

static const snd_ctl_ext_callback_t mixer_handlers = {
    .elem_count = count_controls, .elem_list = name_control, .find_elem = find_control,
    .get_attribute = describe_control, .get_integer_info = give_range,
    .read_integer = read_control, .write_integer = write_control, .close = close_mixer,
};

SND_CTL_PLUGIN_DEFINE_FUNC(card) {
    snd_config_t *node;
    const char *path;
    if (snd_config_search(conf, "file", &node) || snd_config_get_string(node, &path)) return -EINVAL;
    long file = open(path, O_RDWR);
    if (file < 0) return -ENODEV;
    snd_ctl_ext_t *mixer = calloc(1, sizeof *mixer);
    mixer->version = SND_CTL_EXT_VERSION;
    mixer->poll_fd = -1;
    mixer->callback = &mixer_handlers;
    mixer->private_data = (void *)file;
    int status = snd_ctl_ext_create(mixer, name, mode);
    *handlep = mixer->handle;
    return status;
}
SND_CTL_PLUGIN_SYMBOL(card);
