//! A stand-in for a compositor's emulated-input server, on the server half of reis.

use std::io::Write;
use std::os::fd::AsFd;
use std::os::unix::net::UnixListener;
use std::path::Path;
use std::thread::JoinHandle;
use std::time::Duration;

use reis::handshake::EisHandshaker;
use reis::request::{Device, DeviceCapability, EisRequest, EisRequestConverter};
use reis::{PendingRequestResult, eis};

/// Four keys of a German keyboard.
const KEYMAP: &str = "<AD03> = 26; <AD06> = 29; <LFSH> = 50; <LVL3> = 92;
    key <AD03> { [ e, E, EuroSign ] }; key <AD06> { [ z, Z ] };
    key <LFSH> { [ Shift_L ] }; key <LVL3> { [ ISO_Level3_Shift ] };";

/// Serves one client, and returns its input. The pointer reaches only the left display.
pub fn serve(path: &Path, typing: DeviceCapability) -> JoinHandle<Vec<String>> {
    let listener = UnixListener::bind(path).unwrap();
    std::thread::spawn(move || {
        let context = eis::Context::new(listener.accept().unwrap().0).unwrap();
        let mut handshaker = EisHandshaker::new(&context, 1);
        let mut requests = std::iter::from_fn(|| next(&context));
        let greeting = requests.find_map(|request| handshaker.handle_request(request).unwrap()).unwrap();
        let mut converter = EisRequestConverter::new(&context, greeting, 1);
        let offered = DeviceCapability::PointerAbsolute | DeviceCapability::Button | DeviceCapability::Scroll | typing;
        let _seat = converter.handle().add_seat(None, offered);
        let mut log = Vec::new();
        for request in requests {
            converter.handle_request(request).unwrap();
            while let Some(request) = converter.next_request() {
                match request {
                    EisRequest::Bind(bind) => {
                        let _device =
                            bind.seat.add_device(None, eis::device::DeviceType::Virtual, bind.capabilities, describe);
                    }
                    EisRequest::Ready(ready) => ready.device.resumed(),
                    other => log.extend(line(other)),
                }
            }
        }
        log
    })
}

fn next(context: &eis::Context) -> Option<eis::Request> {
    loop {
        match context.pending_request() {
            Some(PendingRequestResult::Request(request)) => return Some(request),
            Some(_) => panic!("a malformed request"),
            None => context.flush().ok()?,
        }
        if context.read().ok()? == 0 {
            std::thread::sleep(Duration::from_millis(2));
        }
    }
}

fn describe(device: &Device) {
    device.device().region(0, 0, 800, 600, 1.0);
    if let Some(keyboard) = device.interface::<eis::Keyboard>() {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(KEYMAP.as_bytes()).unwrap();
        keyboard.keymap(eis::keyboard::KeymapType::Xkb, KEYMAP.len() as u32, file.as_fd());
    }
}

fn line(request: EisRequest) -> Option<String> {
    Some(match request {
        EisRequest::DeviceStartEmulating(_) => "start".into(),
        EisRequest::PointerMotionAbsolute(it) => format!("move {},{}", it.dx_absolute, it.dy_absolute),
        EisRequest::Button(it) => format!("button {} {:?}", it.button, it.state),
        EisRequest::ScrollDiscrete(it) => format!("scroll {},{}", it.discrete_dx, it.discrete_dy),
        EisRequest::KeyboardKey(it) => {
            format!("{}{}", if it.state == eis::keyboard::KeyState::Press { '+' } else { '-' }, it.key)
        }
        EisRequest::TextKeysym(it) => format!("keysym {:#x} {:?}", it.keysym, it.state),
        EisRequest::TextUtf8(it) => it.text,
        _ => return None,
    })
}
