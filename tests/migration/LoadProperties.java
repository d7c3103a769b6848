import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.util.Properties;

/** Loads each XML file with Java's own loader, and stores what it got beside it, in both of Java's formats. */
public class LoadProperties {
    public static void main(String[] files) throws Exception {
        for (String file : files) {
            Properties properties = new Properties();
            try (var in = new FileInputStream(file);
                    var text = new FileOutputStream(file + ".text");
                    var xml = new FileOutputStream(file + ".xml")) {
                properties.loadFromXML(in);
                properties.store(text, null);
                properties.storeToXML(xml, null);
            }
        }
    }
}
