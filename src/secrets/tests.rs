use std::fs;

use super::dotenv::Assignment;
use super::placeholder::restore;
use super::signs::{Reach, reach};
use super::*;

/// Made of pieces, so that no scanner takes this file for a leak.
fn token(prefix: &str, length: usize) -> String {
    let letters = "a8Kq3ZtR7mW2xP9vL4nB6cY1dF5gH0jS".chars().cycle().take(length);
    prefix.chars().chain(letters).collect()
}

fn key_lines(seed: &str) -> [String; 3] {
    [token(&format!("MIIE{seed}"), 58), token(&format!("+{seed}/"), 60), "Qx9w==".into()]
}

fn armoured(lines: &[String], separator: &str) -> String {
    let [begin, end] = ["BEGIN", "END"].map(|word| format!("-----{word} RSA PRIVATE KEY-----"));
    [&[begin], lines, &[end]].concat().join(separator)
}

fn learn_dotenv(text: &str) {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join(".env"), text).unwrap();
    learn_file(&folder.path().join(".env"));
}

#[test]
fn every_shape_compiles() {
    assert!(shapes::SHAPES.len() > 100 && shapes::SHAPES.iter().all(|shape| !shape.regex().is_match(b"a lamp")));
}

#[test]
fn tokens_are_known_by_their_shape_wherever_they_stand() {
    let jwt = format!("{}.{}.{}", token("eyJ", 30), token("eyJ", 40), token("", 43));
    let aws = ["AKIA", "Q3ZTR7MW2XP4VL5N"].concat();
    let tokens = [
        token("ghp_", 36),
        token("sk-ant-api03-", 95),
        token("sk-proj-", 24),
        token("AIza", 35),
        token("npm_", 36),
        aws,
        jwt,
    ];
    for secret in tokens {
        for place in ["{}", "x = \"{}\",", "[{}]", "12:export A={}\r\n", "https://h/?k={}&a", "é {}。"] {
            let text = place.replace("{}", &secret);
            let shown = masked(&text);
            assert!(!shown.contains(&secret[secret.len() - 12..]), "{shown}");
            assert_eq!(masked(&shown), shown);
            assert_eq!(restore(&shown, "", str::to_owned), text);
        }
    }
}

#[test]
fn a_name_or_an_address_gives_a_secret_away() {
    let secret = token("w", 39);
    for place in [
        "aws_secret_access_key = {}",
        "\"apiToken\": \"{}\"",
        "a/.env:3:DB_PASS={}",
        "Authorization: Bearer {}",
        "redis://:{}@db",
    ] {
        let text = place.replace("{}", &secret);
        assert!(!masked(&text).contains(&secret), "{text}");
    }
    for line in
        ["app/.env:DB_PASSWORD=horsebattery", "declare -x PW_PASSWORD=\"horse battery\"", "  password: horseB4ttery"]
    {
        assert!(!masked(line).contains("horse"), "{line}");
    }
    assert!(!masked("app/.env:SMTP_PASSWORD=tr0ub4dor&3").contains("tr0ub"));
}

#[track_caller]
fn assert_hides_only(place: &str, secret: &str) {
    let text = place.replace("{}", secret);
    let shown = masked(&text);
    assert_eq!(placeholder::replace_all(&shown, "{}"), place, "{secret}");
    assert_eq!(restore(&shown, "", str::to_owned), text);
}

#[test]
fn a_strong_password_is_hidden_in_any_syntax() {
    for (index, place) in [
        "  \"password\": \"{}\",",
        "{\"user\":\"a\",\"clientSecret\":\"{}\"}",
        "'PASSWORD': '{}',",
        "client_secret: {}\r\n",
        "spring.datasource.password={}",
        "$db['password'] = '{}';",
        "const DB_PASSWORD: &str = \"{}\";",
        "auth: { user: 'a', pass: '{}' }",
        "\"Server=a;Password={};Encrypt=true\"",
        "Uid=a; Pwd={}; Port=1",
        "jdbc:pg://db/a?user=a&password={}&ssl=true",
        "host=db password={} dbname=a",
        "<password>{}</password>",
        "<add key=\"SmtpPassword\" value=\"{}\" />",
        "<user name=\"a\" password=\"{}\" roles=\"b\"/>",
        "define( 'DB_PASSWORD', '{}' );",
        "storePassword \"{}\"",
        "password=${DB_PASSWORD:{}}",
        "PW=${DB_PASSWORD:-{}}",
        "7:  - name: DB_PASSWORD\n8:    value: {}\n",
    ]
    .into_iter()
    .enumerate()
    {
        // Each has its own, since one that was restored is known from then on.
        assert_hides_only(place, &format!("xK9#mQ{index}$vL7!p"));
    }
    for (place, secret) in [
        ("password: {}", "Tr0ub4dor.x9"),
        ("password: {}", "correct-horse-42"),
        ("  password: {}", "aHVudGVyMg=="),
        ("SECRET_KEY = '{}'", "django-insecure-^k#9v$(2x!w&r7=u_e%z0q+m4)hb@c8*yj-f1t5s6d3g"),
        ("define('NONCE_SALT', '{}');", "q|7 Z{r]+V0`x<M$e;2W!b~Lk/9^Tz(8,Yd@4F}u?Hs[1&Nc:5>Gj*3_Po%6=Ai-"),
        ("AccountName=a;AccountKey={};EndpointSuffix=b", &token("z", 85)),
        ("<apiKey>{}</apiKey>", &token("y", 31)),
    ] {
        assert_hides_only(place, secret);
    }
}

#[test]
fn what_only_stands_where_a_password_might_is_left_alone() {
    for text in [
        "password: form.values2.current",
        "password = self.oauth2Client.credential",
        "password = decode_base64(stored)",
        "login(user, password=sha256Digest)",
        "password: &'a str,\npassword: Option<Base64String>",
        "secret = cfg->hmac256_value",
        "password: *database_1\npassword: !vault |\npassword: ${{ secrets.DB_2 }}",
        "password: \"VARCHAR(255)\", 'password' => 'required|min:8|max:64',",
        "password: '#login-password-2', \"password\": \"Mot de passe (8+)\"",
        "password = \"^(?=.*[A-Z])(?=.*[0-9]).{8,}$\"",
        "password = f\"{user}_{suffix2}!A\"; password: \"#{prefix}-2024!\"",
        "\"Server=a;Password=\"+user1Input+\";\"",
        "\"@inquirer/password\": \"^4.0.0-beta.12\"",
        "existingSecret: postgres-auth-v2\nsecret: tls-cert-2024",
        "password: \"$2b$10$N9qo8uLOickgx2ZMRZoMye\"",
        "[\"password\", \"Base64#Text1\"]",
        "--- PASS: TestSha256Sum3Kx9AbCd4 (0.00s)",
        "eos_token = \"<|end_2|>\"; token = \"x1+y2*z3^2\"",
        "#define LN_pbe_WithSHA1And3_Key_TripleDES_CBC \"pbeWithSHA1And3-KeyTripleDES-CBC\"",
        "var A_TOKEN=\"x-amz-token-2\",B_TOKEN=\"X-Amz-Token\";t.VISITOR_KEYS=t.NODE_FIELDS=t.ALIAS_KEYS=void 0",
        "${DB_PASSWORD:?Set-it-1st!}",
        "<password>${env.MAVEN_2}</password>",
        "const secret = base32Key1;\npassword = argon2Hash\nrender_pass = \"gbuffer#0\"\npassword: \"#login-pw1\"",
    ] {
        assert_eq!(masked(text), text);
    }
}

#[test]
fn a_private_key_in_base64_is_hidden_and_a_certificate_is_not() {
    use base64::prelude::*;
    let key = armoured(&key_lines("dd"), "\n");
    assert_hides_only("  tls.key: {}\n", &BASE64_STANDARD.encode(&key));
    assert_hides_only(
        ".dockerconfigjson: {}",
        &BASE64_STANDARD.encode(r#"{"auths":{"hub.test":{"auth":"YTpiMQ=="}}}"#),
    );
    let certificate = format!("tls.crt: {}", BASE64_STANDARD.encode(key.replace("RSA PRIVATE KEY", "CERTIFICATE")));
    assert_eq!(masked(&certificate), certificate);
}

#[test]
fn a_settings_file_teaches_its_weaker_passwords_too() {
    let folder = tempfile::tempdir().unwrap();
    let learn = |name: &str, text: &str| {
        fs::write(folder.path().join(name), text).unwrap();
        learn_file(&folder.path().join(name));
        placeholder::replace_all(&masked(text), "{}")
    };
    let text = "a:\n  password: otter7\nb:\n  password: w8(Kp)z!Rr2 # new\nc:\n  user: Shop_live_42\n  password: Shop_live_42\n";
    let shown = "a:\n  password: {}\nb:\n  password: {} # new\nc:\n  user: Shop_live_42\n  password: {}\n";
    assert_eq!(learn("database.yml", text), shown);
    assert_eq!(learn("flow.yml", "db: {user: a, password: heron7}"), "db: {user: a, password: {}}");
    assert_eq!(
        placeholder::replace_all(&masked("otter7 was denied with w8(Kp)z!Rr2"), "{}"),
        "otter7 was denied with {}"
    );
    for (name, text) in [
        ("de.json", r#"{"password": "Kennwort", "newPassword": "Mindestens 8 Zeichen"}"#),
        ("database.example.yml", "password: badger7"),
        ("login.py", "password = stored2"),
        ("package.json", r#"{"@acme/password": "workspace:*", "reset-password": "scripts/reset2.js"}"#),
        ("form.json", r#"{"forgotPassword": "Forgot?", "password": "Password*", "newPassword": "required|min:8"}"#),
        ("hashers.yml", "password: pbkdf2-sha256\nadmin_password: argon2id"),
        ("compose.yml", "a:\n  password: postgres123\nb:\n  password: root123\nc:\n  password: password1"),
    ] {
        assert_eq!(learn(name, text), text);
    }
}

#[test]
fn ordinary_code_is_left_alone() {
    for text in [
        "var CHARS_PER_TOKEN=3.5,IMAGE_CHARS=4800;function a",
        "let token = parse_token_with_lookahead2(input);",
        "API_KEY=sk-no-key-required PASSWORD=changeme TOKEN=${GITHUB_TOKEN} SECRET_KEY=settings.secret_key",
        "MAX_TOKENS=100000000 TOKEN_URL=https://example.com/oauth2/token SSH_KEY_PATH=/home/me/.ssh/id_ed25519",
        "cache_key = \"3f786850e387550fdab836ed7e6dc881de23001b\"",
        "\"nextPageToken\": \"Cg8KDXRoaXMtaXMtYS1wYWdl9a8B7\"",
        "postgres://user:password@localhost:5432/db and http://localhost:80/a@b",
        "class=\"sk-fading-circle sk-container-id-12\" npm_package_config_port hf_hub_download task-runner-of-the-project",
        "if pem.starts_with(\"-----BEGIN PRIVATE KEY-----\") {\n    return parsePrivateKeyFromArmour(pem);\n}",
        "-----BEGIN PUBLIC KEY-----\nMIIBIjANBgkqhkiG9w0BAQEFAAOCAQ8AMIIBCgKCAQEAu1SU1LfVLPHCozMxH2Mo\n",
        "AKIAIOSFODNN7EXAMPLE ghp_xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx Bearer YOUR_ACCESS_TOKEN_HERE",
    ] {
        assert_eq!(masked(text), text);
    }
}

#[test]
fn a_private_key_is_hidden_however_its_lines_are_dressed() {
    let lines = key_lines("aa");
    let plain = armoured(&lines, "\n");
    let dressed = |dress: &dyn Fn(usize, &str) -> String| {
        plain.lines().enumerate().map(|(at, line)| dress(at, line)).collect::<String>()
    };
    for text in [
        plain.clone(),
        armoured(&lines, "\r\n"),
        armoured(&lines, " "),
        format!("{{\"private_key\": \"{}\\n\"}}", armoured(&lines, "\\n")),
        dressed(&|at, line| format!("{}:{line}\n", at + 1)),
        dressed(&|_, line| format!("+{line}\n")),
        dressed(&|_, line| format!("    \"{line}\\n\" +\n")),
        plain.replacen('\n', "\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,00\n\n", 1),
    ] {
        let shown = masked(&text);
        assert!(lines.iter().all(|line| !shown.contains(&line[1..])), "{shown}");
        assert_eq!((shown.lines().count(), restore(&shown, "", str::to_owned)), (text.lines().count(), text.clone()));
    }
    assert!(!masked(&plain[..120]).contains(&lines[1][..20]), "a key that was cut short");
}

#[test]
fn the_middle_of_a_key_is_hidden_once_its_file_has_been_named() {
    let folder = tempfile::tempdir().unwrap();
    let lines = key_lines("bb");
    fs::write(folder.path().join("id"), armoured(&lines, "\n")).unwrap();
    learn_file(&folder.path().join("id"));
    assert!(!masked(&format!("3:{}", lines[1])).contains(&lines[1]));
}

#[test]
fn names_and_values_decide_how_far_a_variable_is_secret() {
    for (line, expected) in [
        ("GITHUB_TOKEN=made-up-key-4711", Reach::Everywhere),
        ("PGPASSWORD=pw-of-the-lamp", Reach::Everywhere),
        ("DB_PASSWORD_PROD=p@$$w0rd<1", Reach::Everywhere),
        ("stripeSecretKey=sk-test-0f3a9c77e1b2", Reach::Everywhere),
        ("DB_PASSWORD=sunshine", Reach::WithItsName),
        ("DB_PASS=abc12", Reach::WithItsName),
        ("OPENAI_API_KEY=sk-no-key-required", Reach::Nowhere),
        ("OPENAI_API_KEY=your-api-key-here", Reach::Nowhere),
        ("POSTGRES_PASSWORD=postgres", Reach::Nowhere),
        ("DISPLAY=localhost:10.0", Reach::Nowhere),
        ("SSH_AUTH_SOCK=/tmp/ssh-Xa8Kq3ZtR7mW/agent.12", Reach::Nowhere),
        ("GOOGLE_APPLICATION_CREDENTIALS=/etc/gcp.json", Reach::Nowhere),
        ("GIT_CONFIG_KEY_0=safe.directory", Reach::Nowhere),
        ("GIT_AUTHOR_NAME=Somebody Else", Reach::Nowhere),
        ("MAX_OUTPUT_TOKENS=10000000", Reach::Nowhere),
        ("SSHPASS=Gr33nApple99", Reach::Everywhere),
        ("ADMIN_PASSWORD=Here-we-go-2024", Reach::Everywhere),
        ("BW_SESSION=Zq8vN3xK7mP2wR5tY9bL4cD6", Reach::Everywhere),
        ("JWT_SECRET=secret_key", Reach::WithItsName),
        ("DESKTOP_SESSION=ubuntu-wayland-2204", Reach::Nowhere),
        ("PRIVATE_IP=127.0.0.1", Reach::Nowhere),
        ("TOKEN_EXPIRES_IN=3600s", Reach::Nowhere),
        ("S3_KEY=uploads/avatars", Reach::Nowhere),
        ("SSH_KEY=id_ed25519", Reach::Nowhere),
        ("PWD=work-4711-here", Reach::Nowhere),
    ] {
        let Assignment { name, value, .. } = Assignment::of(line).unwrap();
        assert_eq!(reach(name, value), expected, "{line}");
    }
}

#[test]
fn a_dotenv_file_teaches_its_secrets_and_nothing_else() {
    let mailer = token("m", 31);
    learn_dotenv(&format!(
        "A_PASSWORD = 'two \"words\" 1'\nB_PASSWORD=\"moonbeam\"\nURL=mysql://me:in-the-url-9@db/x\n# OLD_TOKEN=retired-0451\n\
         MAILER={mailer}\nC_PASSWORD=shop_dev_1\nC_USER=shop_dev_1\nREGION=eu-central-1\n"
    ));
    for hidden in [
        "two \"words\" 1",
        r#"two \"words\" 1"#,
        "B_PASSWORD=\"moonbeam",
        "B_PASSWORD=moonbeam",
        "in-the-url-9",
        "retired-0451",
        &mailer,
        &mailer[..26],
        &mailer[4..],
        "C_PASSWORD=shop_dev_1",
    ] {
        assert!(masked(hidden).ends_with(']'), "{hidden}");
    }
    let harmless = "a moonbeam in eu-central-1 for shop_dev_1, B_PASSWORD=moonbeams";
    assert_eq!(masked(harmless), harmless);
}

#[test]
fn secrets_within_a_value_are_learned() {
    let hex = "9f8e7d6c5b4a39281706f5e4d3c2b1a0";
    learn_dotenv(&format!(
        "JDBC=jdbc:pg://db/a?user=a&password=Wint3rIsComing\nSQL=\"Server=a;Password=Str0ng!Pw;\"\nDB=pg://app:hunter@db\n\
         SENTRY_DSN=https://{hex}@o1.sentry.test/2\nLONG_SECRET=\"first line 1\nsecond line 2\"\nAFTER_TOKEN=after-0451\n"
    ));
    for hidden in ["Wint3rIsComing", "Str0ng!Pw", "app:hunter", hex, "second line 2", "after-0451"] {
        assert!(masked(hidden).ends_with(']'), "{hidden}");
    }
}

#[test]
fn a_secret_that_only_its_place_gave_away_stays_hidden_where_it_is_copied() {
    let shown = masked("\nCOPY_PASSWORD=marmalade\n").replace("COPY_PASSWORD=[", "the pw: [");
    let copied = restore(&shown, "", str::to_owned);
    assert_eq!((&*copied, &*masked(&copied)), ("\nthe pw: marmalade\n", &*shown));
}

#[test]
fn output_is_masked_alike_wherever_it_is_cut() {
    learn_dotenv("CUT_PASSWORD=spaced out 77\n");
    let text = format!(
        "é {} x\nspaced out 77\r{}\nend {}",
        token("ghs_", 36),
        armoured(&key_lines("cc"), "\n"),
        token("gho_", 36)
    );
    let whole = [b"\xff", masked(&text).as_bytes()].concat();
    for size in 1..text.len() {
        let mut masker = Masker::default();
        let mut shown: Vec<u8> =
            [b"\xff", text.as_bytes()].concat().chunks(size).flat_map(|piece| masker.feed(piece).to_vec()).collect();
        shown.extend(masker.release());
        assert_eq!(String::from_utf8_lossy(&shown), String::from_utf8_lossy(&whole), "{size}");
    }
}

#[test]
fn no_mask_is_written_into_a_file() {
    let file = format!("key: {}\n", token("ghu_", 36));
    let unknown = "[secret:GONE:0123456789ab]";
    assert_eq!(restore(unknown, &file, str::to_owned), unknown);
    let shown = masked(&file)[5..].trim_end().to_owned();
    let escaped = shown.replace('[', "\\[").replace(']', "\\]");
    let without_id = format!("{}]", &shown[..shown.len() - 14]);
    for mask in [unknown, "$$GITHUBTOKEN_3P8W5JH1TK2Q:L$$", &escaped, &without_id] {
        assert!(check_known(&mask.into(), &file).is_err(), "{mask}");
        check_known(&mask.into(), &format!("a log of {mask}")).unwrap();
    }
    assert!(check_written(&file, "key: [hidden key]\n").is_err() && check_written("", "[hidden key]").is_ok());
    let log = masked(&file);
    assert_eq!(restore(&log, &log, str::to_owned), log, "a file that holds a placeholder keeps it");
}

#[test]
fn masking_any_text_can_be_undone_and_keeps_its_lines() {
    let github = token("ghr_", 36);
    let line = token("MIIE", 60);
    let pieces = [
        &*github,
        &line,
        "-----BEGIN EC PRIVATE KEY-----",
        "-----END EC PRIVATE KEY-----",
        "\n",
        "\r\n",
        "\\n",
        "\\",
        " ",
        "\"",
        "'",
        "=",
        ": ",
        "API_TOKEN",
        "password",
        "://",
        "u:",
        "@",
        "é",
        "…",
        "Bearer ",
        "+",
        "hunter22",
        "\"auth\"",
        "sk-",
        ";",
        ">",
        "</",
        "name: ",
        "value:",
        "xK9#mQ2$vL",
    ];
    let mut random = fastrand::Rng::with_seed(16);
    for _ in 0..3000 {
        let text: String = (0..random.usize(..14)).map(|_| pieces[random.usize(..pieces.len())]).collect();
        let shown = masked(&text);
        assert!(!shown.contains(&github), "{text:?}");
        assert_eq!((shown.lines().count(), restore(&shown, "", str::to_owned)), (text.lines().count(), text.clone()));
    }
}
